"""Parse the expressions of a listing: C's operators, casts, calls, array literals and lambdas."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from costmodel.errors import InputError, excerpt
from costmodel.sfpu.formula import LARGEST, PRECEDENCE
from costmodel.sfpu.listing.names import is_type, unqualified
from costmodel.sfpu.listing.tokens import Token, spelling, split

TRIP_INDEX = "\\+"

_INTEGER = re.compile(r"(0x[0-9a-f]{1,32}|0b[01]{1,128}|0[0-7]{0,32}|[1-9]\d{0,31})(u?l{0,2}|l{1,2}u)")
_FLOAT = re.compile(r"((?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+)f?")
_CASTS = ("static_cast", "bit_cast")
# After `name<...>`, these show that it was no comparison.
_ENDS_A_VALUE = ("", ",", ")", "&&", "||", "?", ":", "==", "!=", "^", "|")


@dataclass(frozen=True)
class Literal:
    value: int | float
    unsigned: bool = False


@dataclass(frozen=True)
class Name:
    text: str


@dataclass(frozen=True)
class Operator:
    """One, two or three operands. `[` indexes an array and `{` makes one, or a struct; `.` takes a member and `=`
    names one in braces.
    """

    symbol: str
    operands: "tuple[Expression, ...]"


@dataclass(frozen=True)
class Cast:
    type: tuple[str, ...]
    operand: "Expression"


@dataclass(frozen=True)
class Call:
    name: str
    template_arguments: "tuple[Expression, ...]"
    arguments: "tuple[Expression, ...]"


@dataclass(frozen=True)
class Parameter:
    name: str
    type: tuple[str, ...]
    default: Sequence[Token]


@dataclass(frozen=True, eq=False)
class Function:
    """A function or a lambda. Its body is parsed when it is first called.

    `specialized` holds the template arguments for which it stands in for the general definition.
    """

    name: str
    template_parameters: tuple[Parameter, ...]
    parameters: tuple[Parameter, ...]
    header: Sequence[Token]
    body: Token
    line: int
    specialized: Sequence[Token] = ()


Expression = Literal | Name | Operator | Cast | Call | Function


class Cursor:
    """A position in a run of tokens. `line` is where to report a fault if there are none."""

    def __init__(self, tokens: Sequence[Token], line: int) -> None:
        self.tokens = tokens
        self.position = 0
        self._line = line

    def peek(self, ahead: int = 0) -> str:
        position = self.position + ahead
        return self.tokens[position].text if position < len(self.tokens) else ""

    @property
    def line(self) -> int:
        return self.tokens[min(self.position, len(self.tokens) - 1)].line if self.tokens else self._line

    def take(self, expected: str | None = None) -> Token:
        if not self.peek() or expected not in (None, self.peek()):
            raise self.surprise(f"'{expected}'" if expected else "a value")
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, text: str) -> bool:
        found = self.peek() == text
        self.position += found
        return found

    def surprise(self, expected: str) -> InputError:
        rest = self.tokens[self.position : self.position + 8]
        found = f"found {excerpt(spelling(rest), 40)}" if rest else "found nothing"
        return InputError(f"expected {expected}, {found}", line=self.line)

    def take_angles(self) -> Sequence[Token]:
        """The tokens between a `<` and its `>`."""
        start, depth = self.position, 0
        while depth > 0 or self.position == start:
            depth += {"<": 1, ">": -1, ">>": -2}.get(self.take().text, 0)
        return self.tokens[start + 1 : self.position - 1]


def parse_expression(tokens: Sequence[Token], line: int) -> Expression:
    """Exactly one expression."""
    cursor = Cursor(tokens, line)
    expression = take_expression(cursor)
    if cursor.peek():
        raise cursor.surprise("an operator or the end")
    return expression


def parse_list(tokens: Sequence[Token], line: int) -> tuple[Expression, ...]:
    """Expressions with commas between them."""
    cursor = Cursor(tokens, line)
    expressions = []
    while cursor.peek():
        expressions.append(take_expression(cursor))
        if cursor.peek() and not cursor.accept(","):
            raise cursor.surprise("a comma")
    return tuple(expressions)


def parse_parameters(tokens: Sequence[Token]) -> tuple[Parameter, ...]:
    """The parameters of a function or a template."""
    runs: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += {"<": 1, ">": -1}.get(token.text, 0)
        if token.text == "," and depth <= 0:
            runs.append([])
        else:
            runs[-1].append(token)
    parameters = []
    for run in runs:
        words = [token.text for token in run]
        end = words.index("=") if "=" in words else len(words)
        if end and words != ["void"]:
            parameters.append(Parameter(words[end - 1], tuple(words[: end - 1]), run[end + 1 :]))
    return tuple(parameters)


def take_expression(cursor: Cursor) -> Expression:
    condition = _take_binary(cursor, 1)
    if not cursor.accept("?"):
        return condition
    chosen = take_expression(cursor)
    cursor.take(":")
    return Operator("?", (condition, chosen, take_expression(cursor)))


def _take_binary(cursor: Cursor, lowest: int) -> Expression:
    left = _take_unary(cursor)
    while PRECEDENCE.get(cursor.peek(), 0) >= lowest:
        symbol = cursor.take().text
        left = Operator(symbol, (left, _take_binary(cursor, PRECEDENCE[symbol] + 1)))
    return left


def _take_unary(cursor: Cursor) -> Expression:
    if cursor.accept("."):
        member = Name(cursor.take().text)
        cursor.accept("=")
        return Operator("=", (member, take_expression(cursor)))
    if cursor.peek() in ("-", "+", "~", "!"):
        return Operator(cursor.take().text, (_take_unary(cursor),))
    if cursor.peek() == "(":
        words = tuple(token.text for token in cursor.tokens[cursor.position].items)
        if words and all(map(is_type, words)):
            cursor.take()
            return Cast(words, _take_unary(cursor))
    value = _take_primary(cursor)
    while cursor.peek() in ("[", "."):
        step = cursor.take()
        if step.text == "[":
            value = Operator("[", (value, parse_expression(step.items, step.line)))
        elif cursor.peek(1) == "(":
            value = Call(f".{cursor.take().text}", (), (value, *parse_list(cursor.take().items, step.line)))
        else:
            value = Operator(".", (value, Name(cursor.take().text)))
    return value


def _take_primary(cursor: Cursor) -> Expression:
    token = cursor.take()
    if token.text == "(":
        return parse_expression(token.items, token.line)
    if token.text == "{":
        return Operator("{", parse_list(token.items, token.line))
    if token.text == "[":
        return _take_lambda(cursor, token.line)
    if token.text.lstrip(".")[:1].isdigit():
        return _number(token)
    if token.text == TRIP_INDEX:
        return Name(token.text)
    if not token.is_name:
        cursor.position -= 1
        raise cursor.surprise("a value")
    name = unqualified(token.text)
    angles = cursor.take_angles() if _starts_template_arguments(cursor) else ()
    if cursor.peek() == "{":
        members = parse_list(cursor.take().items, token.line)
        return Cast((name,), members[0] if is_type(name) and members else Operator("{", members))
    if cursor.peek() != "(":
        return Call(name, parse_list(angles, token.line), ()) if angles else Name(name)
    inside = cursor.take().items
    if name == "__builtin_bit_cast" and len(parts := split(inside, ",")) == 2:
        name, angles, inside = "bit_cast", parts[0], tuple(parts[1])
    arguments = parse_list(inside, token.line)
    if len(arguments) == 1 and (name in _CASTS or is_type(name)):
        words = tuple(word.text for word in angles) or (name,)
        reading = "as_float" if "float" in words else "fp32"
        return Cast(words, Call(reading, (), arguments) if name == "bit_cast" else arguments[0])
    return Call(name, parse_list(angles, token.line), arguments)


def _starts_template_arguments(cursor: Cursor) -> bool:
    """Whether a `<` opens template arguments, and so is no comparison."""
    if cursor.peek() != "<":
        return False
    ahead = 1
    while cursor.peek(ahead) not in ("", "<", ">", "&&", "||", "?"):
        ahead += 1
    if cursor.peek(ahead) == ">":
        return cursor.peek(ahead + 1) in ("(", *_ENDS_A_VALUE)
    # With logic or more angles inside, only a call that is all the rest is sure to be one.
    return cursor.position == 1 and [token.text for token in cursor.tokens[-2:]] in ([">", "("], [">>", "("])


def _take_lambda(cursor: Cursor, line: int) -> Function:
    header = cursor.take().items if cursor.peek() == "(" else ()
    while cursor.peek() not in ("{", ""):
        cursor.take()
    return Function("a lambda", (), parse_parameters(header), header, cursor.take("{"), line)


def _number(token: Token) -> Literal:
    text = token.text.lower().replace("'", "")
    if match := _INTEGER.fullmatch(text):
        octal = match[1][0] == "0" and match[1].isdigit()
        value = int(match[1], 8 if octal else 0)
        if value < LARGEST:
            return Literal(value, unsigned=match[2] == "u")
    if match := _FLOAT.fullmatch(text):
        return Literal(float(match[1]))
    hint = " (a leading 0 means octal)" if text.isdigit() and text[0] == "0" else ""
    raise InputError(f"{excerpt(token.text, 40)} is not a number that fits in 64 bits{hint}", line=token.line)
