"""Follow a listing as the driving core would, and collect the instructions that it issues.

A loop's body is first followed once, with its index as a formula, so that a huge loop takes no time. If the
index reaches a register, a mode or a condition, or a trip changes a variable or the replay buffer, the loop
is followed trip by trip instead.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import prod

from costmodel.errors import InputError, excerpt
from costmodel.sfpu import isa
from costmodel.sfpu.formula import Index
from costmodel.sfpu.isa.dst import DST_MACRO
from costmodel.sfpu.listing import operands
from costmodel.sfpu.listing.expressions import TRIP_INDEX, Expression, Function, Name, Operator
from costmodel.sfpu.listing.replay import ReplayBuffer
from costmodel.sfpu.listing.statements import (
    Assembly,
    Assign,
    Block,
    Branch,
    For,
    Jump,
    Perform,
    Rept,
    Statement,
    Switch,
    Unreadable,
)
from costmodel.sfpu.listing.values import (
    Closure,
    Evaluator,
    MustUnroll,
    Scope,
    UnknownName,
    Value,
    Variable,
    combine,
    converted,
)
from costmodel.sfpu.program import Item, Note, Repeat

UNROLLED_STATEMENTS = 100_000
_CHECKED_IMMEDIATES = 50_000


class Jumped(Exception):
    """A `return`, `break` or `continue` on its way to what it leaves."""

    def __init__(self, jump: Jump, value: Value | None) -> None:
        self.jump, self.value = jump, value

    def stray(self) -> InputError:
        return InputError(f"there is nothing here to {self.jump.kind} from", line=self.jump.line)


class Interpreter(Evaluator):
    """Statements, variables and loops. `calls.Core` adds macros and functions."""

    from_compiler = False
    """Whether assembly has the operand orders of SFPI's compiler."""

    def __init__(self, architecture: str) -> None:
        super().__init__()
        self.architecture = architecture
        self.output: list[Item] = []
        self.warnings: list[Note] = []
        self.replay = ReplayBuffer()
        self.pushes = 0
        self.sites: set[object] = set()
        """The places in the code that push."""
        self.budget = UNROLLED_STATEMENTS
        self.line = 0
        self._checks_left = _CHECKED_IMMEDIATES
        self._calls: tuple[int, ...] = ()
        self._rolled: dict[str, int] = {}  # The trips of the loops around us that are not unrolled, by index.
        self._unrolled: set[Rept | For] = set()

    def run_file(self, block: Block) -> None:
        try:
            self._run(block)
        except Jumped as jumped:
            raise jumped.stray() from None

    def declare_if_understood(self, declaration: Function | Assign) -> None:
        """Run a declaration outside the kernel. If we cannot, the error waits until the name is used."""
        try:
            self._run((declaration,))
        except InputError as error:
            self._declare(declaration.name, error)

    def _run(self, block: Block) -> None:
        for statement in block:
            self.line = line = statement.line or self.line  # A header's code is charged to the line that calls it.
            try:
                self._spend(1)
                self._execute(statement)
            except InputError as error:
                error.line = error.line or line
                raise

    def _spend(self, statements: int) -> None:
        self.budget -= statements
        if self.budget < 0:
            raise InputError(
                f"calls and unrolled loops come to over {UNROLLED_STATEMENTS:,} statements; a loop is "
                "multiplied out only if its trips differ in nothing but immediates"
            )

    @contextmanager
    def _inner_scope(self, outer: Scope | None = None) -> Iterator[None]:
        saved, self.scope = self.scope, (self.scope if outer is None else outer).new_child()
        try:
            yield
        finally:
            self.scope = saved

    def _execute(self, statement: Statement) -> None:
        match statement:
            case Assembly(mnemonic, arguments):
                self.assemble(mnemonic, arguments)
            case Perform(call):
                self.call(call)
            case Assign():
                self._assign(statement)
            case Branch(condition, then, otherwise):
                with self._inner_scope():
                    self._run(then if self.holds(condition) else otherwise)
            case Switch():
                with self._inner_scope():
                    self._switch(statement)
            case Rept():
                self._rept(statement)
            case For():
                with self._inner_scope():
                    self._for(statement)
            case Jump():
                raise Jumped(statement, self.value(statement.value) if statement.value else None)
            case Function(name):
                known = self.scope[name].value if name in self.scope.maps[0] else None
                overloads = known.overloads if isinstance(known, Closure) else ()
                self.scope[name] = Variable(Closure((*overloads, statement), self.scope))
            case Unreadable(message):
                raise InputError(message)

    def assemble(self, mnemonic: str, arguments: Sequence[Expression]) -> None:
        self._issue(operands.find_operation(mnemonic, mnemonic), arguments, assembly=True)

    def _issue(self, operation: isa.Operation, arguments: Sequence[Expression], *, assembly: bool) -> None:
        layout = operands.layout_for(operation, arguments, assembly=assembly, from_compiler=self.from_compiler)
        built = operands.build(operation, layout, arguments, self, assembly=assembly)
        instruction = replace(built, line=self.line, calls=self._calls)
        is_access = operation.macro == tuple(DST_MACRO.split())
        if is_access and not assembly and self.architecture == isa.WORMHOLE and instruction.option in range(4, 8):
            instruction = replace(instruction, mode=instruction.mode + 1, option=instruction.option - 4)
            effect = f"this is format {instruction.mode} with address mode {instruction.option}"
            self.warnings.append(Note(self.line, f"the macro adds an address mode above 3 into the format: {effect}"))
        if problem := isa.problem_with(instruction, self.architecture):
            raise InputError(problem)
        if assembly and not self.from_compiler:
            operands.check_assembly(instruction, layout, arguments)
        if not isinstance(instruction.imm, int):
            if all(self._rolled.values()):
                self._checks_left -= operands.check_formula(
                    instruction, self.architecture, self._rolled, self._checks_left
                )
        elif instruction.imm < 0 and not assembly:
            mask = (1 << isa.immediate_bits(operation.name, self.architecture)) - 1
            message = f"the macro does not mask a negative immediate, as we did; write {instruction.imm} & {mask:#x}"
            self.warnings.append(Note(self.line, message))
        self._push((instruction.name, instruction.mode, instruction.option))
        if self.replay.admits(instruction):
            self.output.append(instruction)

    def _push(self, what: object) -> None:
        self.pushes += prod(self._rolled.values())
        self.sites.add((self._calls, self.line, what))

    def _switch(self, switch: Switch) -> None:
        labels = [label for label, _ in switch.cases]
        taken = next((each for each in labels if each and self.holds(Operator("==", (switch.value, each)))), None)
        try:
            for _, block in switch.cases[labels.index(taken) :] if taken in labels else ():
                self._run(block)
        except Jumped as jumped:
            if jumped.jump.kind != "break":
                raise

    # Variables

    def _variable(self, value: Value | InputError, type_: tuple[str, ...]) -> Variable:
        return Variable(value if isinstance(value, InputError) else self.stored(value, type_), type_, len(self._rolled))

    def _declare(self, name: str, value: Value | InputError, type_: tuple[str, ...] = ()) -> None:
        self.scope[name] = self._variable(value, type_)

    def _value_or_error(self, expression: Expression, tolerated: type[InputError]) -> Value | InputError:
        try:
            return self.value(expression)
        except tolerated as error:
            error.line = error.line or self.line
            return error

    def _assign(self, statement: Assign) -> None:
        name, expression, type_ = statement.name, statement.value, statement.type
        variable = self.scope.get(name)
        if expression is None:
            self._declare(name, UnknownName(f"{name} is read before it is set"), type_)
        elif variable and type_ in ((), (".set",)):
            if "&" in variable.type:
                raise InputError(f"{name} is a reference, which we do not follow")
            if len(self._rolled) > variable.loops:
                raise MustUnroll(list(self._rolled)[variable.loops])
            variable.value = self.stored(self.value(expression), variable.type)
        elif not type_:
            raise InputError(f"{excerpt(name)} is not declared; write `int {name[:80]} = ...` or use .set")
        elif name in self.given and {"const", "constexpr", ".set"}.intersection(type_):
            self._declare(name, self.given_value(name), type_)
        elif "constexpr" in type_:  # It issues nothing, so it need not be understood until it is used.
            self._declare(name, self._value_or_error(expression, InputError), type_)
        else:
            self._declare(name, self.value(expression), type_)

    # Loops

    def _rept(self, loop: Rept) -> None:
        trips = self.integer(loop.trips)
        if trips < 0:
            raise InputError(f"cannot repeat {trips} times")

        def trip(index: Value) -> None:
            with self._inner_scope():
                for name in filter(None, (TRIP_INDEX, loop.index)):
                    self._declare(name, index)
                self._run(loop.body)

        if not self._roll(loop, trips, trip):
            self._unroll(loop, (partial(trip, index) for index in range(trips)))

    def _for(self, loop: For) -> None:
        self._run(loop.start)
        self.line = loop.line or self.line
        if counted := self._counted(loop):
            name, values = counted

            def trip(index: Value) -> None:
                scaled = index if values.step == 1 else combine("*", index, values.step)
                with self._inner_scope():
                    counter = combine("+", scaled, values.start) if values.start else scaled
                    self.scope[name] = Variable(counter, loops=len(self._rolled) - 1)
                    self._run(loop.body)

            trips = max(0, -((values.start - values.stop) // values.step))
            if not trips or self._roll(loop, trips, trip):
                return

        def every_trip() -> Iterator[Callable[[], None]]:
            while self.holds(loop.condition):
                yield partial(self._run, loop.body)
                self._run(loop.step)

        self._unroll(loop, every_trip())

    def _counted(self, loop: For) -> tuple[str, range] | None:
        """The counter and its values, if the loop declares one and steps it evenly to a fixed bound."""
        match loop.start, loop.condition, loop.step:
            case (
                [Assign(name, type=[_, *_] as type_)],
                Operator("<" | "<=" | ">" | ">=" | "!=" as test, [Name(tested), bound]),
                [Assign(stepped, Operator("+" | "-" as sign, [Name(source), amount]))],
            ) if name == tested == stepped == source:
                start = self.value(Name(name))
            case _:
                return None
        with self._inner_scope():
            self._declare(name, Index(name))  # Shows up in a bound or a step that depends on the counter.
            try:
                stop, step = self.value(bound), self.value(Operator(sign, (amount,)))
            except MustUnroll:
                return None
        if not (isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)):
            return None
        stop += {"<=": 1, ">=": -1}.get(test, 0)
        if test == "!=":
            ends = step != 0 and (stop - start) % step == 0 and (stop - start) // step >= 0
        else:
            ends = step > 0 if "<" in test else step < 0
        return (name, range(start, stop, step)) if ends and converted(stop, tuple(type_)) == stop else None

    @contextmanager
    def _collecting(self) -> Iterator[list[Item]]:
        outer, self.output = self.output, []
        try:
            yield self.output
        finally:
            self.output = outer

    def _roll(self, loop: Rept | For, trips: int, trip: Callable[[Value], None]) -> bool:
        """Follow all trips at once, if they are alike."""
        if loop in self._unrolled or self.replay.recording:
            return False
        index = f"i{len(self._rolled)}"
        self._rolled[index], pushes = trips, self.pushes
        try:
            with self._collecting() as body:
                trip(Index(index))
        except (MustUnroll, Jumped) as obstacle:
            if isinstance(obstacle, MustUnroll) and obstacle.index != index:
                raise
            self._unrolled.add(loop)
            self.pushes = pushes
            return False
        finally:
            del self._rolled[index]
        self.output.append(Repeat(trips, tuple(body), index, False, loop.line or self.line, loop.end_line, self._calls))
        return True

    def _unroll(self, loop: Rept | For, trips: Iterator[Callable[[], None]]) -> None:
        count, returned = 0, None
        with self._collecting() as body:
            for trip in trips:
                count += 1
                self._spend(1)
                try:
                    trip()
                except Jumped as jumped:
                    returned = jumped if jumped.jump.kind == "return" else None
                    if jumped.jump.kind != "continue":
                        break
        if body:
            self.output.append(
                Repeat(count, tuple(body), None, True, loop.line or self.line, loop.end_line, self._calls)
            )
        if returned:
            raise returned
