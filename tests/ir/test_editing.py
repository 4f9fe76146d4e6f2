"""Edits keep a function's meaning, and all of its text that they do not touch."""

import struct

from costmodel.ir.builder import Builder
from costmodel.ir.cloning import clone_function
from costmodel.ir.editing import Editor
from costmodel.ir.extraction import extracted
from costmodel.ir.globals import table_entries, value_type, variable_of
from costmodel.ir.metadata import node_of
from costmodel.ir.parser import parse_normalised
from costmodel.ir.reader import parse_module
from costmodel.ir.types import I8, I32, PTR
from costmodel.ir.values import Global
from costmodel.llvm import api

SOURCE = """
%x = type { i32, i32 }
define void @f(ptr %x) section "a(b" {
entry:
  %in = load i32, ptr %x, align 4, !nontemporal !0
  switch i32 %in, label %other [ i32 1, label %join  i32 2, label %join ]
other:
  %twice = add nuw nsw i32 %in, %in
  br label %join
join:
  %merged = phi i32 [ 7, %entry ], [ 7, %entry ], [ %twice, %other ]
  %field = getelementptr %x, ptr %x, i64 0, i32 1
  store i32 %merged, ptr %field
  ret void
}
!0 = !{i32 1}
"""


def results(text):
    calls = [("f", struct.pack("4i", number, 0, 0, 0)) for number in (1, 2, 5)]
    return [struct.unpack("4i", each)[1:] for each in api.execute(text.replace('section "a(b"', ""), calls)]


def editing():
    module = parse_module(SOURCE)
    editor = Editor(module)
    return editor, editor.function(module.functions[0])


def test_splitting_edges_keeps_the_meaning_and_the_original():
    editor, edit = editing()
    entry, other, join = edit.function.blocks
    middle = edit.split_edge(entry, join, "%join")
    edit.split_predecessors(join, [middle, other], "%both")
    assert [each.name for each in join.predecessors] == ["%both"]
    assert results(editor.verified()) == [(7, 0, 0), (7, 0, 0), (10, 0, 0)]
    assert len(editor.module.functions[0].blocks) == 3 and "!nontemporal" in editor.text()


def test_a_value_is_replaced_but_not_the_type_of_its_name():
    editor, edit = editing()
    build = Builder("further", PTR)
    build.ret(build.offset(build.argument(PTR, "%p"), 8))
    built, field = build.finish(), edit.named("%field")
    [further] = edit.inline(built, {built.arguments[0]: edit.named("%x")}, field)
    edit.replace_uses(edit.named("%x"), further, lambda user: user is field)
    assert results(editor.verified()) == [(0, 0, 7), (0, 0, 7), (0, 0, 10)]


def test_a_cloned_body_runs_in_place_of_the_erased_one():
    editor, edit = editing()
    body, copies = list(edit.function.blocks), {}
    edit.clone_blocks(body, copies, body[0])
    edit.drop_flags(copies[edit.named("%twice")], ["nsw"])
    edit.erase_blocks(body)
    editor.add_attributes(editor.module.functions[0], {"key": 'a"b'})
    text = editor.verified()
    assert results(text) == results(SOURCE)
    assert "add nuw i32" in text and r'"key"="a\22b"' in text


def test_globals_have_types_and_contents():
    module = parse_module(r"""
        @text = private constant [10 x i8] c"a alias \5C\00"
        @words = internal addrspace(1) constant [2 x i32] [i32 -1, i32 4], align 4
        @replaceable = weak constant [1 x i32] [i32 1]
        @other = alias i8, ptr @text
    """)
    text, words, replaceable, other = (Global(PTR, name) for name in module.globals)
    assert bytes(each.value for each in table_entries(module, text, I8)) == b"a alias \\\0"
    assert [each.value for each in table_entries(module, words, I32)] == [-1, 4]
    assert str(value_type(module, variable_of(module, words))) == "[2 x i32]"
    assert table_entries(module, replaceable, I32) is None and variable_of(module, other) is None


def test_splitting_a_block_keeps_the_meaning():
    editor, edit = editing()
    for block in list(edit.function.blocks):
        edit.split_block(block.terminator, "%rest")
    assert len(edit.function.blocks) == 6 and results(editor.verified()) == results(SOURCE)


def test_attributes_are_added_whatever_the_names_in_a_header():
    name = '%"at@x (((y"'
    text = f'{name} = type {{ i8 }}\ndefine hidden {name} @f(ptr byval({name}) %p) cold section "s" {{\nunreachable\n}}'
    module = parse_module(text)
    editor = Editor(module)
    for attribute in ({"noimplicitfloat": None}, {"target-cpu": "x"}):
        editor.add_attributes(module.functions[0], attribute)
    assert parse_module(editor.verified()).functions[0].attributes.keys() == {"cold", "noimplicitfloat", "target-cpu"}


WITH_EVERY_PART = r"""
$"a, b" = comdat any
%"pair<int, long>" = type { i32, i64 }
@text = private constant [19 x i8] c", comdat, !dbg !1\0A\00", comdat($"a, b"), align 1
define linkonce_odr hidden cc42 range(i32 0, 5) i32 @"a, b"(ptr byval(%"pair<int, long>") %p, ...) unnamed_addr
    alignstack(16) section "x y" comdat align 64 gc "shadow-stack" prefix <{ i8, i8 }> <{ i8 1, i8 2 }>
    personality ptr @unwind !type !0 !type !1 {
  store ptr @text, ptr %p
  ret i32 0
}
declare !kcfi_type !2 i32 @unwind(...)
!0 = !{i64 0, !"one, }"}
!1 = !{i64 8, !"other"}
!2 = !{i32 -7}
"""


def test_a_header_is_printed_as_llvm_prints_it():
    module = parse_module(WITH_EVERY_PART)
    editor = Editor(module)
    editor.add_attributes(module.functions[0], {})
    assert editor.verified().strip() == module.text.partition("\n")[2].strip()
    assert node_of(module, module.functions[0].attachments[0][1]).operands == ("i64 0", '!"one, }"')
    assert node_of(module, dict(module.symbols["unwind"].attachments)["kcfi_type"]).numbers == [-7]


def test_a_copy_keeps_strings_that_look_like_syntax_and_reads_no_body():
    module = parse_normalised(parse_module(WITH_EVERY_PART).text, bodies=False)
    alone = parse_module(extracted(module, ["a, b"]))
    assert alone.globals["@text"].definition == r'[19 x i8] c", comdat, !dbg !1\0A\00", align 1'
    assert "comdat" not in alone.functions[0].properties
    editor = Editor(module)
    clone_function(editor, module.functions[0], "@copy")
    original, copy = parse_module(editor.verified()).functions
    assert copy.properties == original.properties and copy.keywords == ("internal", "cc42", "range(i32 0, 5)")
    assert not module.functions[0].blocks


def test_dropped_flags_stay_away_in_a_clone_whatever_the_names():
    body = '%"a nsw b" = add nuw nsw i32 %x, 1\n%"tail call" = tail call i32 @f(i32 %"a nsw b")\nret i32 %"tail call"'
    module = parse_module(f"define i32 @f(i32 %x) {{\n{body}\n}}")
    editor = Editor(module)
    edit = editor.function(module.functions[0])
    for each in edit.function.instructions():
        edit.drop_flags(each, ["nsw", "tail"])
    edit.clone_blocks(edit.function.blocks[:], {}, edit.function.blocks[0])
    edited = parse_module(editor.verified()).functions[0]
    assert [set(each.flags) for each in edited.instructions()] == [{"nuw"}, set(), set()] * 2
