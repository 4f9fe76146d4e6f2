"""What a call in a listing does: issue an instruction, work the replay buffer, or inline a function."""

from collections.abc import Sequence

from costmodel import limits
from costmodel.errors import InputError, excerpt
from costmodel.sfpu.listing import operands
from costmodel.sfpu.listing.expressions import (
    Call,
    Expression,
    Function,
    Name,
    Operator,
    Parameter,
    parse_expression,
    parse_list,
)
from costmodel.sfpu.listing.interpreter import Interpreter, Jumped
from costmodel.sfpu.listing.names import MACRO
from costmodel.sfpu.listing.statements import (
    Block,
    parse_block,
    sfpi_refusal,
)
from costmodel.sfpu.listing.values import (
    Closure,
    MustUnroll,
    UnknownName,
    Value,
    Variable,
)

_RECORDERS = ("record", "load_replay_buf")


class Core(Interpreter):
    """The whole driving core."""

    def __init__(self, architecture: str) -> None:
        super().__init__(architecture)
        self._bodies: dict[Function, Block] = {}

    def has_run(self, function: Function) -> bool:
        return function in self._bodies

    def call(self, call: Call) -> Value | None:
        name, arguments = call.name, call.arguments
        if name in self.scope:
            return self.invoke(self.value(Name(name)), call)
        macro = MACRO.sub("", name) if MACRO.match(name) else None
        executes = any(map(self.holds, call.template_arguments)) if name in _RECORDERS else False
        match macro or name, arguments:
            case "REPLAY", [start, length, execute, load]:
                self._replay(start, length, self.holds(execute) if self.holds(load) else None)
            case "replay", [start, length]:
                self._replay(start, length, None)
            case "record", [start, length]:
                self._replay(start, length, executes)
            case "load_replay_buf", [start, length, function, *rest]:
                self._replay(start, length, executes)
                self.invoke(self.value(function), Call(name, (), tuple(rest)))
            case "REPLAY" | "replay" | "record" | "load_replay_buf", _:
                raise InputError(f"{name} has the wrong number of arguments")
            case _ if macro:
                self._issue(operands.find_operation(name, macro), arguments, assembly=False)
            case _:
                raise InputError(
                    f"{excerpt(name)} is not defined in this file, so we cannot say what it issues; "
                    "name the header that defines it with --include"
                )
        return None

    def _replay(self, start: Expression, length: Expression, executes: bool | None) -> None:
        """Record, with or without executing; or play back if `executes` is None."""
        span = self.integer(start), self.integer(length)
        if executes is None:
            played = self.replay.play(*span, calls=(*self._calls, self.line))
            self._spend(len(played) // 4)
            self.output += played
        elif self._rolled:
            raise MustUnroll(next(iter(self._rolled)))
        else:
            self.replay.record(*span, executes, self.line)

    def invoke(self, callee: Value, call: Call | None) -> Value | None:
        """Inline a function. Without a `call`, it is the kernel, and -D gives its parameters."""
        if not isinstance(callee, Closure):
            raise InputError("this is not a function")
        function = _overload(callee, call)
        if refusal := sfpi_refusal(function.header):
            raise InputError(refusal.message, line=refusal.line)
        if len(self._calls) >= limits.NESTING // 2:
            raise InputError(f"calls nest more than {limits.NESTING // 2} deep")
        parameters = (*function.template_parameters, *function.parameters)
        passed = (
            {
                parameter.name: self._argument(parameter, argument)
                for pairs in (
                    (function.template_parameters, call.template_arguments),
                    (function.parameters, call.arguments),
                )
                for parameter, argument in zip(*pairs, strict=False)
            }
            if call
            else {}
        )
        line, calls = self.line, self._calls
        self._calls += (line,) if call else ()
        try:
            with self._inner_scope(callee.scope):
                self.scope.update(passed)
                for parameter in parameters:
                    if parameter.name not in passed:
                        self._declare(parameter.name, self._default(parameter, parameters, call), parameter.type)
                self._run(self._body(function, callee))
        except Jumped as jumped:
            if jumped.jump.kind != "return":
                raise jumped.stray() from None
            return jumped.value
        finally:
            self.line, self._calls = line, calls
        return None

    def _body(self, function: Function, callee: Closure) -> Block:
        """That of the function, or of its specialization for the template arguments now in scope."""
        chosen = function
        for special in (each for each in callee.overloads if each.specialized):
            pairs = zip(function.template_parameters, parse_list(special.specialized, special.line), strict=False)
            if all(self.holds(Operator("==", (Name(parameter.name), value))) for parameter, value in pairs):
                chosen = special
        if chosen.body.text != "{":
            raise InputError(f"{function.name} has no definition for these template arguments")
        for general, own in zip(function.parameters, chosen.parameters, strict=False):
            self.scope[own.name] = self.scope[general.name]
        if chosen not in self._bodies:
            self._bodies[chosen] = parse_block(chosen.body.items)
        return self._bodies[chosen]

    def _argument(self, parameter: Parameter, argument: Expression) -> Variable:
        if "&" in parameter.type and isinstance(argument, Name) and argument.text in self.scope:
            return self.scope[argument.text]
        return self._variable(self._value_or_error(argument, UnknownName), parameter.type)

    def _default(self, parameter: Parameter, parameters: Sequence[Parameter], call: Call | None) -> Value | InputError:
        if parameter.name in self.given and (call is None or not parameter.default):
            return self.given[parameter.name]
        if parameter.default:
            return self._value_or_error(parse_expression(parameter.default, self.line), UnknownName)
        others = [p.name for p in parameters if p is not parameter and not p.default and p.name not in self.given]
        also = f" (also without one: {', '.join(others)})" if others and call is None else ""
        return UnknownName(f"{parameter.name!r} has no value; give it one with -D {parameter.name}=VALUE{also}")


def _overload(callee: Closure, call: Call | None) -> Function:
    """A template that is only declared counts if nothing else does, since its specializations may serve."""
    general = [function for function in callee.overloads if not function.specialized]
    fitting = [
        function
        for function in [each for each in general if each.body.text == "{"] or general
        if call is None
        or (
            sum(not p.default for p in function.parameters) <= len(call.arguments) <= len(function.parameters)
            and len(call.template_arguments) <= len(function.template_parameters)
        )
    ]
    if len(fitting) == 1:
        return fitting[0]
    lines = ", ".join(str(function.line) for function in callee.overloads)
    which = "more than one definition" if fitting else "no definition"
    message = f"{which} of {callee.overloads[0].name} (line {lines}) fits the arguments"
    raise InputError(message, line=None if call else callee.overloads[0].line)
