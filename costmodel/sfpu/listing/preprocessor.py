"""The part of C's preprocessor that kernels use: `#define`, conditionals, and headers that can be found."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from costmodel import files
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.sfpu.isa import OPERATIONS
from costmodel.sfpu.listing.names import MACRO, STOCHASTIC_ROUNDING_MACRO
from costmodel.sfpu.listing.sdk import UNREAD_HEADERS
from costmodel.sfpu.listing.tokens import ASSEMBLY, END_ASSEMBLY, INCLUDE, Line, Token, nest, scan, split

LISTING_BYTES = 8 * 2**20
EXPANDED_TOKENS = 1_000_000

# The SDK defines these macros as instruction words, but they are ours to read.
_BUILT_IN = (*OPERATIONS, STOCHASTIC_ROUNDING_MACRO, "REPLAY", "INSN")
_REST = "__VA_ARGS__"
_CONDITIONALS = ("if", "ifdef", "ifndef")
_DIRECTIVES = (*_CONDITIONALS, "elif", "else", "endif", "define", "undef", "include")


@dataclass(frozen=True)
class _Macro:
    parameters: list[str] | None
    body: Sequence[Token]


@dataclass
class _Conditional:
    line: int
    active: bool
    decided: bool


class Preprocessor:
    """`given` names have values from outside, which win over a `#define`. `holds` judges an `#if`.

    The tokens of each header that is found beside its includer, or in `search`, go to `headers`, with line 0. One that
    is not found is passed over: what kernels most often take from the SDK is in `names` and `sdk`.
    """

    def __init__(
        self,
        given: Collection[str],
        holds: Callable[[Sequence[Token], int], bool],
        folder: str | None,
        search: Sequence[str] = (),
    ) -> None:
        self.headers: list[list[Token]] = []
        self._folder, self._search = folder, search
        self._depth = 0
        self._included: set[str] = set()
        self._given = given
        self._holds = holds
        self._macros: dict[str, _Macro] = {}
        self._conditionals: list[_Conditional] = []
        self._expanded = 0
        self._in_assembly = False

    def run(self, lines: Iterable[Line]) -> list[Token]:
        output: list[Token] = []
        waiting: list[Token] = []
        for line in lines:
            if line.directive is not None:
                output += self._expand(waiting, frozenset())
                waiting = []
                output += self._obey(line.tokens, line.directive)
            elif self._active():
                waiting += line.tokens
        if self._conditionals:
            raise InputError("this #if has no #endif", line=self._conditionals[-1].line)
        return output + list(self._expand(waiting, frozenset()))

    def _active(self) -> bool:
        return not self._conditionals or self._conditionals[-1].active

    def _obey(self, tokens: list[Token], text: str) -> Iterator[Token]:
        line, rest = tokens[0].line, tokens[2:]
        word = tokens[1].text if len(tokens) > 1 else ""
        if word in _CONDITIONALS:
            outer = self._active()
            active = outer and self._test(word, rest, line)
            self._conditionals.append(_Conditional(line, active, decided=active or not outer))
        elif word in ("elif", "else", "endif"):
            self._continue_conditional(word, rest, line)
        elif not self._active():
            return
        elif word in ("define", "undef"):
            self._define(word, rest, text, line)
        elif word == "error":
            if not self._depth:  # A header's complaint is about a build that we are not making.
                raise InputError(excerpt(text), line=line)
        elif word == "include":
            name = re.search(r'"(.+?)"|<(.+?)>', text)
            folders = [self._folder] if name and name[1] and self._folder is not None else []
            paths = [os.path.join(folder, name[1] or name[2]) for folder in (*folders, *self._search)] if name else []
            is_ours = name and (name[1] or name[2]) in UNREAD_HEADERS
            if not is_ours and (path := next(filter(os.path.isfile, paths), None)):
                self.include(path)
            yield Token(INCLUDE, line)
        elif text.startswith(f"#{word}") and (hint := did_you_mean(word, _DIRECTIVES)):
            raise InputError(f"unknown directive #{word}{hint}", line=line)
        # The rest are pragmas, and comments in the assembler's style.

    def include(self, path: str) -> None:
        if (real := os.path.realpath(path)) in self._included:
            return
        self._included.add(real)
        outer = self._conditionals, self._folder, self._depth
        self._conditionals, self._folder, self._depth = [], os.path.dirname(path), self._depth + 1
        try:
            tokens = self.run(scan(files.read_text(path, LISTING_BYTES)))
            nest(tokens)  # Report a stray bracket while its line is known.
        except InputError as error:
            raise InputError(error.message, error.path or path, error.line) from None
        self.headers.append([Token(token.text, 0) for token in tokens])
        self._conditionals, self._folder, self._depth = outer

    def _continue_conditional(self, word: str, condition: list[Token], line: int) -> None:
        if not self._conditionals:
            raise InputError(f"#{word} has no #if before it", line=line)
        if word == "endif":
            self._conditionals.pop()
            return
        conditional = self._conditionals[-1]
        conditional.active = not conditional.decided and (word == "else" or self._test("if", condition, line))
        conditional.decided |= conditional.active

    def _define(self, word: str, tokens: list[Token], text: str, line: int) -> None:
        if not tokens or not tokens[0].is_name:
            raise InputError(f"#{word} needs a name", line=line)
        name = tokens[0].text
        self._macros.pop(name, None)
        if word == "undef" or name in self._given or (MACRO.match(name) and MACRO.sub("", name) in _BUILT_IN):
            return
        if re.match(r"#\s*define\s+\w+\(", text):
            end = _closing(tokens, 1)
            self._macros[name] = _Macro(
                [_REST if t.text == "..." else t.text for t in tokens[2:end] if t.text != ","], tokens[end + 1 :]
            )
        else:
            self._macros[name] = _Macro(None, tokens[1:])

    def _is_defined(self, name: str) -> bool:
        return name in self._macros or name in self._given

    def _test(self, word: str, tokens: list[Token], line: int) -> bool:
        if not tokens:
            raise InputError(f"#{word} needs a condition", line=line)
        if word != "if":
            return self._is_defined(tokens[0].text) == (word == "ifdef")
        if any(token.text.startswith("__has_") for token in tokens):  # A question for the compiler.
            return False
        resolved, asked = [], False
        for token in tokens:
            if token.text == "defined":
                asked = True
            elif asked and token.is_name:
                resolved.append(Token(str(int(self._is_defined(token.text))), line))
                asked = False
            else:
                resolved.append(token)
        return self._holds(nest(self._expand(resolved, frozenset())), line)

    def _expand(self, tokens: Sequence[Token], hidden: frozenset[str]) -> Iterator[Token]:
        """Replace macros, except the `hidden` ones that we are inside. New tokens take the line of the use."""
        position = 0
        while position < len(tokens):
            token = tokens[position]
            position += 1
            if token.text in (ASSEMBLY, END_ASSEMBLY):
                self._in_assembly = token.text == ASSEMBLY
            macro = None if token.text in hidden else self._macros.get(token.text)
            called = position < len(tokens) and tokens[position].text == "("
            if macro is None or (macro.parameters is not None and not called):
                yield token
                continue
            arguments = {}
            if macro.parameters is not None:
                end = _closing(tokens, position)
                given = _arguments(tokens[position + 1 : end])
                if macro.parameters[-1:] == [_REST] and len(given) >= (named := len(macro.parameters) - 1):
                    rest = [word for argument in given[named:] for word in (Token(",", token.line), *argument)]
                    given = [*given[:named], rest[1:]]
                if len(given) != len(macro.parameters):
                    message = f"{token.text} takes {len(macro.parameters)} arguments, not {len(given)}"
                    raise InputError(message, line=token.line)
                expanded = (list(self._expand(argument, hidden)) for argument in given)
                arguments = dict(zip(macro.parameters, expanded, strict=True))
                position = end + 1
            words = split(macro.body, ";")[0] if self._in_assembly and macro.body else macro.body  # Less its comment.
            body = _pasted([Token(t.text, token.line) for word in words for t in arguments.get(word.text, [word])])
            self._expanded += len(body) + 1
            if self._expanded > EXPANDED_TOKENS:
                raise InputError(f"macros expand to over {EXPANDED_TOKENS:,} tokens; use a loop", line=token.line)
            yield from self._expand(body, hidden | {token.text})


def _pasted(tokens: list[Token]) -> list[Token]:
    joined: list[Token] = []
    for token in tokens:
        if len(joined) > 1 and joined[-1].text == "##":
            del joined[-1]
            if joined[-1].is_name and token.text.isalnum() | token.is_name:
                token = Token(joined.pop().text + token.text, token.line)
        joined.append(token)
    return joined


def _closing(tokens: Sequence[Token], opening: int) -> int:
    depth = 0
    for position in range(opening, len(tokens)):
        depth += (tokens[position].text == "(") - (tokens[position].text == ")")
        if depth == 0:
            return position
    raise InputError("'(' is never closed; add its ')'", line=tokens[opening].line)


def _arguments(tokens: Sequence[Token]) -> list[Sequence[Token]]:
    """Split at the commas that no inner parenthesis encloses."""
    marked, depth = [], 0
    for token in tokens:
        depth += (token.text == "(") - (token.text == ")")
        marked.append(Token("", token.line) if token.text == "," and depth == 0 else token)
    return split(marked, "")
