"""Cut a listing into tokens, and nest them by their brackets.

A `;` starts a comment in assembly and ends a statement in C, so each line is first judged to be one or the
other. An assembly line's tokens come between brackets of their own.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from costmodel import limits
from costmodel.errors import InputError
from costmodel.sfpu.listing.names import unqualified

ASSEMBLY, END_ASSEMBLY = "the assembly line", "the line's end"
INCLUDE = "#include"
_CLOSERS = {"(": ")", "[": "]", "{": "}", ASSEMBLY: END_ASSEMBLY}

_TOKEN = re.compile(
    r"""//.* | /\* | "(?:[^"\\]|\\.)*"
      | 0[xX][\w']* | \.?\d(?:[eE][+-]|[\w.'])*
      | [A-Za-z_]\w*(?:::[A-Za-z_]\w*)*
      | \\\+ | \#\# | \.\.\. | <<=? | >>=? | \+\+ | -- | && | \|\| | -> | [-+*/%&|^<>=!]= | \S""",
    re.VERBOSE,
)
_ASSEMBLY_LINE = re.compile(
    r"""; | \.[a-z]\w*(?![\w(]|\s*=) | \.rept\b
      | (?:sfp[a-z0-9]*|sfp_\w+|(?:tt)?(?:nop|incrwc|setrwc|setc16|stallwait)|ttreplay)
        (?:\s*(?:$|[;\#]|/[/*])|\s+[\w\\+~-])
      | \w+\s+L\d+\s*,""",
    re.VERBOSE | re.IGNORECASE,
)
_LEADING_COMMENTS = re.compile(r"(?:\s|/\*.*?\*/)*+")
# A terminal's colours, and Markdown's fences.
_DECORATION = re.compile(r"\x1b\[[\d;]*[mK]|^```[\w+]*[ \t]*$", re.MULTILINE)
# What word processors and web pages make of plain characters.
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u200b": " ", "\ufeff": " ", "\x1a": " "})


@dataclass(frozen=True, slots=True)
class Token:
    """A word, a number or a sign; or an opening bracket, with what it encloses in `items`."""

    text: str
    line: int
    items: "tuple[Token, ...]" = ()
    end_line: int = 0

    @property
    def is_name(self) -> bool:
        return self.text.replace("::", "").isidentifier()


@dataclass(frozen=True)
class Line:
    """The tokens of a line, continuations included. A preprocessor line also keeps its text."""

    tokens: list[Token]
    directive: str | None = None


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, with a preprocessor line's continuations joined to it."""
    lines = enumerate(_DECORATION.sub("", text).translate(_TYPOGRAPHY).split("\n"), start=1)
    for number, line in lines:
        pieces = [line.strip()]
        while pieces[0].startswith("#") and pieces[-1].endswith("\\"):
            pieces[-1] = pieces[-1][:-1] + " "
            pieces.append(next(lines, (0, ""))[1].strip())
        yield number, "".join(pieces)


def scan(text: str) -> Iterator[Line]:
    """The listing's lines as tokens, without comments."""
    comment_line = 0  # Where the /* that is still open began.
    parentheses = 0
    for number, line in _joined_lines(text):
        if comment_line:
            _, closed, line = line.partition("*/")
            comment_line *= not closed
        leading = _LEADING_COMMENTS.match(line)
        line = line[leading.end() if leading else 0 :]
        directive = line.startswith("#")
        assembly = parentheses <= 0 and _ASSEMBLY_LINE.match(line) is not None
        words: list[str] = []
        position = 0
        while match := _TOKEN.search(line, position):
            word, position = match[0], match.end()
            if word == "/*":
                position = line.find("*/", position) + 2
                if position == 1:
                    comment_line = number
                    break
            elif word.startswith("//") or (assembly and word in ";#"):
                break
            elif word == ";" and words[-1:] == [";"] and parentheses <= 0:
                break  # An assembly comment after a macro.
            else:
                words.append(word)
                if not directive and not assembly:
                    parentheses += (word == "(") - (word == ")")
        if assembly and words:
            words = [ASSEMBLY, *words, END_ASSEMBLY]
        if words:
            yield Line([Token(word, number) for word in words], line if directive else None)
    if comment_line:
        raise InputError("this /* comment never ends; close it with */", line=comment_line)


def nest(tokens: Iterable[Token]) -> tuple[Token, ...]:
    """Move the tokens between brackets into the opening bracket's `items`."""
    open_brackets: list[tuple[Token, list[Token]]] = []
    items: list[Token] = []
    for token in tokens:
        if token.text in _CLOSERS:
            if len(open_brackets) >= limits.NESTING:
                raise InputError(f"brackets nest more than {limits.NESTING} deep", line=token.line)
            open_brackets.append((token, items))
            items = []
        elif token.text in _CLOSERS.values():
            if not open_brackets or open_brackets[-1][0].text == ASSEMBLY != _opener_of(token):
                raise InputError(f"'{token.text}' closes nothing", line=token.line)
            opener, outer = open_brackets.pop()
            if _CLOSERS[opener.text] != token.text:
                raise _unclosed(opener)
            outer.append(Token(opener.text, opener.line, tuple(items), token.line))
            items = outer
        else:
            items.append(token)
    if open_brackets:
        raise _unclosed(open_brackets[-1][0])
    return tuple(items)


def _opener_of(closer: Token) -> str:
    return next(opener for opener, text in _CLOSERS.items() if text == closer.text)


def _unclosed(opener: Token) -> InputError:
    return InputError(f"'{opener.text}' is never closed; add its '{_CLOSERS[opener.text]}'", line=opener.line)


def split(tokens: Sequence[Token], separator: str) -> list[Sequence[Token]]:
    """The runs of tokens between separators. No tokens give no runs."""
    cuts = [-1, *(n for n, token in enumerate(tokens) if token.text == separator), len(tokens)]
    return [tokens[start + 1 : end] for start, end in pairwise(cuts)] if tokens else []


def names_in(tokens: Iterable[Token]) -> Iterator[str]:
    """Inside brackets too, and without the namespaces that kernels open."""
    for token in tokens:
        if token.is_name:
            yield unqualified(token.text)
        yield from names_in(token.items)


def spelling(tokens: Sequence[Token]) -> str:
    """Roughly the text that the tokens came from, for messages."""
    words = (f"{t.text}{spelling(t.items)}{_CLOSERS[t.text]}" if t.text in _CLOSERS else t.text for t in tokens)
    return re.sub(r" (?=[,;(\[])", "", " ".join(words))
