"""Formulas such as `4 * lanes`: Python's syntax, evaluated by a whitelist in floating point."""

from __future__ import annotations

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from costmodel import limits
from costmodel.errors import InputError, did_you_mean, excerpt
from costmodel.tables.records import Scalar

VARIABLES = {
    "lanes": "elements of the first type (1 for a scalar)",
    "n": "the same as lanes",
    "bits": "width of one element of the first type",
    "parts": "registers that the first type takes",
}

_LONGEST = 400
_LEADING_ZEROS = re.compile(r"(?<![\w.])0+(?=\d)")
_FUNCTIONS: dict[str, Callable[..., float]] = {"ceil": math.ceil, "floor": math.floor, "log2": math.log2}
_FUNCTIONS |= {"min": min, "max": max}
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}

_Compiled = Callable[[Mapping[str, float]], float]


class Formula(Scalar):
    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        if len(self.text) > _LONGEST:
            raise InputError(f"the formula {excerpt(text)} is over the limit of {_LONGEST} characters")
        try:
            if "#" in self.text:  # Python would drop the rest as a comment.
                raise SyntaxError
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(_LEADING_ZEROS.sub("", self.text.lower()), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(f"{excerpt(text)} is not a number or a formula such as `4 * lanes`") from None
        self.variables: set[str] = set()
        self._evaluate = self._compile(tree.body, 0)
        if not self.variables:
            self({})

    def __str__(self) -> str:
        return self.text

    def __call__(self, variables: Mapping[str, float]) -> float:
        try:
            result = float(self._evaluate(variables))
            if not math.isfinite(result):
                raise OverflowError
        except OverflowError:
            cause = "the result is too large"
        except (ZeroDivisionError, ValueError) as error:
            cause = "division by zero" if isinstance(error, ZeroDivisionError) else "it has no real value"
        else:
            return result
        given = "".join(f", with {name} = {variables[name]:g}" for name in sorted(self.variables))
        raise InputError(f"cannot evaluate {excerpt(self.text)}{given}: {cause}")

    def _compile(self, node: ast.expr, depth: int) -> _Compiled:
        if depth > limits.NESTING:
            raise InputError(f"the formula is nested deeper than the limit of {limits.NESTING}")

        def applied(function: Callable[..., Any], *operands: ast.expr) -> _Compiled:
            parts = [self._compile(operand, depth + 1) for operand in operands]
            return lambda variables: float(function(*(part(variables) for part in parts)))

        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return lambda _: float(number)
            case ast.Name(id=name) if name in VARIABLES:
                self.variables.add(name)
                return lambda variables: float(variables[name])
            case ast.Name(id=name):
                hint = did_you_mean(name, [*VARIABLES, "invalid"]) or f"; use {', '.join(VARIABLES)}"
                raise InputError(f"unknown name {excerpt(name)} in the formula {excerpt(self.text)}{hint}")
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return applied(_OPERATORS[type(op)], left, right)
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return applied(_OPERATORS[type(op)], operand)
            case ast.Compare(left, ops, rest) if all(type(op) in _OPERATORS for op in ops):
                tests = [_OPERATORS[type(op)] for op in ops]
                return applied(lambda *v: all(test(*v[i : i + 2]) for i, test in enumerate(tests)), left, *rest)
            case ast.BoolOp(op, operands):
                parts = [self._compile(operand, depth + 1) for operand in operands]
                combine = all if isinstance(op, ast.And) else any
                return lambda variables: float(combine(part(variables) for part in parts))
            case ast.IfExp(test, body, other):
                ask, then, otherwise = (self._compile(part, depth + 1) for part in (test, body, other))
                return lambda variables: (then if ask(variables) else otherwise)(variables)
            case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
                if (len(arguments) > 1) != (name in ("min", "max")) or not arguments:
                    raise InputError(f"wrong number of arguments to {name}() in {excerpt(self.text)}")
                return applied(_FUNCTIONS[name], *arguments)
        raise InputError(
            f"{excerpt(self.text)} is not a number or a formula; use numbers (1.5), {', '.join(VARIABLES)}, "
            f"+ - * / // % **, comparisons and {', '.join(_FUNCTIONS)}"
        )
