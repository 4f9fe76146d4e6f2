"""Evaluate a listing's expressions. A loop's index stays a formula for as long as that will do."""

import math
import re
from abc import ABC, abstractmethod
from collections import ChainMap
from dataclasses import dataclass

from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.ir.meaning import as_float
from costmodel.sfpu.formula import Arithmetic, Formula, Index, calculate, indices_in
from costmodel.sfpu.listing.expressions import TRIP_INDEX, Call, Cast, Expression, Function, Literal, Name, Operator
from costmodel.sfpu.listing.names import CONSTANTS, integer_type, unqualified
from costmodel.sfpu.program import ALL_REGISTERS
from costmodel.sfpu.words import float_bits

REGISTER = re.compile(r"[Ll](\d{1,9})")

_LARGEST_FORMULA = 60


class MustUnroll(Exception):
    """The trips of the loop with this index differ by more than their immediates."""

    def __init__(self, index: str) -> None:
        self.index = index


class UnknownName(InputError):
    """A name without a value. That is an error only where the value matters."""


@dataclass(frozen=True)
class Enumerator:
    """A name from a header that we have not read. It can only be compared with another."""

    name: str


@dataclass(frozen=True)
class Closure:
    overloads: tuple[Function, ...]
    scope: "Scope"


@dataclass(frozen=True)
class Record:
    """A struct's members by name. A struct's type is a record too: that of its defaults."""

    members: "dict[str, Value]"


Value = int | float | Formula | Enumerator | Closure | Record | tuple["Value", ...]


@dataclass
class Variable:
    """`loops` counts the loops, not unrolled, around its declaration."""

    value: Value | InputError
    type: tuple[str, ...] = ()
    loops: int = 0


Scope = ChainMap[str, Variable]


def unknown_name(name: str) -> UnknownName:
    if name == TRIP_INDEX:
        return UnknownName(f"{TRIP_INDEX} is the trip index of a .rept, and there is none here")
    if REGISTER.fullmatch(name):
        return UnknownName(f"there is no register {name}; use L0 to L15")
    close = did_you_mean(name, CONSTANTS).split("'")[1:2] if len(name) > 8 else []
    hint = f" (or did you mean {close[0]}?)" if close else ""
    return UnknownName(f"{excerpt(name)} has no value; give it one with -D {name[:80]}=VALUE{hint}")


class Evaluator(ABC):
    """Errors from here carry no line: the statement that is running adds it."""

    def __init__(self) -> None:
        self.scope: Scope = ChainMap()
        self.given: dict[str, Value] = {}

    @abstractmethod
    def call(self, call: Call) -> Value | None:
        """Run a macro or a function of the listing."""

    def value(self, expression: Expression) -> Value:
        match expression:
            case Literal(value):
                return value
            case Name(text):
                return self._look_up(text)
            case Cast(type_, operand):
                return self.stored(self.value(operand), type_)
            case Function():
                return Closure((expression,), self.scope)
            case Call():
                return self._result_of(expression)
        return self._operate(expression)

    def stored(self, value: Value, type_: tuple[str, ...]) -> Value:
        """As `converted`, with the listing's own structs."""
        known = (self.scope[word].value for word in map(unqualified, type_) if word in self.scope)
        defaults = next((each.members for each in known if isinstance(each, Record)), None)
        if defaults is None:
            return converted(value, type_)
        if isinstance(value, tuple) and {"[", "<"}.intersection(type_):
            return tuple(self.stored(each, tuple(word for word in type_ if word not in "[<")) for each in value)
        if isinstance(value, Record):
            return Record(defaults | value.members)
        return Record(defaults | dict(zip(defaults, value if isinstance(value, tuple) else [value], strict=False)))

    def comparable(self, expression: Expression) -> Value:
        """The value, taking a name that has none for an enumerator. Comparing that with a number is an error."""
        match expression:
            case Name(name) if name.isidentifier() and not REGISTER.fullmatch(name):
                if not any(name in names for names in (self.scope, self.given, CONSTANTS)):
                    return Enumerator(name)
        return self.value(expression)

    def number(self, expression: Expression) -> int | float | Formula:
        return _as_number(self.value(expression))

    def formula(self, expression: Expression) -> int | Formula:
        value = self.number(expression)
        if isinstance(value, float):
            raise InputError(f"{value} is not an integer; for a float's bits write bf16({value}) or fp32({value})")
        return value

    def integer(self, expression: Expression) -> int:
        """A value that must be the same on every trip."""
        return int(_concrete(self.formula(expression)))

    def holds(self, condition: Expression) -> bool:
        return bool(_concrete(self.number(condition)))

    def given_value(self, name: str) -> Value:
        """`-D` is read before the file, which may go on to define the enumerator that it names."""
        value = self.given[name]
        return self._look_up(value.name) if isinstance(value, Enumerator) and value.name in self.scope else value

    def _look_up(self, name: str) -> Value:
        if variable := self.scope.get(name):
            if isinstance(variable.value, InputError):
                raise variable.value
            return variable.value
        if name in self.given:
            return self.given_value(name)
        if name in CONSTANTS:
            return CONSTANTS[name]
        if name in ("TT_OP_NOP", "TT_OP_SFPNOP"):
            return self._result_of(Call(name, (), ()))
        if (register := REGISTER.fullmatch(name)) and int(register[1]) in ALL_REGISTERS:
            return int(register[1])
        if "::" in name:
            if name.rpartition("::")[2] in self.scope:  # Namespaces are not kept apart.
                return self._look_up(name.rpartition("::")[2])
            return Enumerator(name)
        raise unknown_name(name)

    def _result_of(self, call: Call) -> Value:
        match call.name, call.arguments:
            case "to_underlying", [argument]:
                return self.value(argument)
            case "min" | "max", [_, _]:
                numbers = [_concrete(self.number(argument)) for argument in call.arguments]
                return min(numbers) if call.name == "min" else max(numbers)
            case "fp32" | "bf16", [argument]:
                bits = _float_bits(_concrete(self.number(argument)))
                return bits if call.name == "fp32" else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
            case "as_float" | "Converter::as_float", [argument]:
                return as_float(self.integer(argument))
            case "is_same_v", [] if len(call.template_arguments) == 2:
                return combine("==", *map(self.comparable, call.template_arguments))
            case ".size", [argument] if isinstance(array := self.value(argument), tuple):
                return len(array)
        result = self.call(call)
        if result is None:
            raise InputError(f"{call.name} returns no value")
        return result

    def _member(self, member: Expression) -> tuple[str, Value]:
        match member:
            case Operator("=", [Name(name), value]):
                return name, self.value(value)
        raise InputError("name all the members in these braces, or none")

    def _operate(self, operator: Operator) -> Value:
        match operator.symbol, operator.operands:
            case "{", [Operator("="), *_] as members:
                return Record(dict(map(self._member, members)))
            case ".", [whole, Name(member)]:
                if not isinstance(record := self.value(whole), Record) or member not in record.members:
                    raise InputError(f"this has no member {excerpt(member)}")
                return record.members[member]
            case "=", _:
                raise InputError("a member can be named only in braces, and then all must be")
            case "{", elements:
                return tuple(map(self.value, elements))
            case "[", [array, index]:
                values, position = self.value(array), self.integer(index)
                if not isinstance(values, tuple) or not 0 <= position < len(values):
                    raise InputError(f"there is no element {position} in this array")
                return values[position]
            case "?", [condition, chosen, otherwise]:
                return self.value(chosen if self.holds(condition) else otherwise)
            case "&&" | "||" as symbol, [left, right]:
                decisive = symbol == "||"
                return int(decisive if self.holds(left) == decisive else self.holds(right))
            case "==" | "!=" as symbol, [left, right]:
                return combine(symbol, self.value(left), self.comparable(right))
            case symbol, [left, right]:
                return combine(symbol, self.value(left), self.value(right))
        operand = operator.operands[0]
        symbol, other = {"-": ("*", -1), "+": ("*", 1), "~": ("^", -1), "!": ("==", 0)}[operator.symbol]
        result = combine(symbol, self.value(operand), other)
        return converted(result, ("unsigned",)) if isinstance(operand, Literal) and operand.unsigned else result


def combine(symbol: str, left: Value, right: Value) -> int | float | Formula:
    """Apply a binary operator, giving a formula if either side is one."""
    if isinstance(left, Enumerator) and isinstance(right, Enumerator) and symbol in ("==", "!="):
        return int((left.name.split("::")[-1] == right.name.split("::")[-1]) == (symbol == "=="))
    first, second = _as_number(left), _as_number(right)
    if not isinstance(first, float) and not isinstance(second, float):
        formula = Arithmetic(symbol, first, second)
        if indices_in(formula) and formula.size <= _LARGEST_FORMULA:
            return formula
    try:
        return calculate(symbol, _concrete(first), _concrete(second))
    except ValueError as error:
        raise InputError(str(error)) from None


def converted(value: Value, type_: tuple[str, ...]) -> Value:
    """The value as C stores it in a variable of the type. Types that we do not know change nothing."""
    if isinstance(value, tuple):
        return tuple(converted(element, type_) for element in value)
    if isinstance(value, Enumerator | Closure | Record):
        return value
    if "bool" in type_:
        return combine("!=", value, 0)
    if "float" in type_:
        return as_float(_float_bits(_concrete(value)))
    if "double" in type_:
        return float(_concrete(value))
    if not (integer := integer_type(type_)):
        return value
    bits, signed = integer
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InputError(f"{value} is not an integer")
        value = int(value)
    sign = 1 << (bits - 1)
    low_bits = combine("&", value, 2 * sign - 1)
    return combine("-", combine("^", low_bits, sign), sign) if signed else low_bits


def _float_bits(value: float) -> int:
    try:
        return float_bits(value)
    except OverflowError:
        raise InputError(f"{value} is too large for FP32") from None


def _as_number(value: Value) -> int | float | Formula:
    if isinstance(value, Enumerator):
        raise unknown_name(value.name)
    if isinstance(value, tuple | Closure | Record):
        raise InputError("expected a number, found an array, a struct or a function")
    return value


def _concrete(value: int | float | Formula) -> int | float:
    if isinstance(value, Index | Arithmetic):
        raise MustUnroll(min(indices_in(value)))
    return value
