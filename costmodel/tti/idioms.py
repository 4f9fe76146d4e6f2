"""Matching idioms: a bottom-up tree automaton over nodes, built as it is needed.

Each node gets a state, which lists the idioms and parts of idioms that match there. The state also says which
*tile* (an idiom, or the operation alone) to use if nothing above absorbs the node: the choice that covers the
expression with the fewest tiles, since a row that was measured in a larger context is the truer one. States and
transitions are shared, so a node costs one dictionary lookup once its surroundings have been seen before.

An operation whose price comes from a hand-written entry is never absorbed by a measured idiom, so edits take effect.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import product
from operator import attrgetter

from costmodel.ir.ops import CONSTANTS, Family, op
from costmodel.ir.types import I1, Type, VectorType
from costmodel.ir.values import CASTS
from costmodel.tables.kinds import CostKind
from costmodel.tables.operations import ANY, Operation, is_mask, parse_operation
from costmodel.tti.cost import Cost, Step
from costmodel.tti.info import TargetTransformInfo
from costmodel.tti.lookup import Types, describe, generalisations

_TILE = 100
"""What one more tile adds to a cover's score. A more specific name takes off 1, which only breaks ties."""

_IN_LOOP = 10
"""What a row for loops takes off, so that it wins among covers of as many tiles."""

_WRITTEN = 20 * _TILE
"""What a hand-written idiom takes off, so that it comes before any measured one."""

_operation = lru_cache(maxsize=8192)(Operation.of)
_size = lru_cache(maxsize=8192)(attrgetter("size"))

Path = tuple[int, ...]


@dataclass(eq=False, slots=True)
class Match:
    """`operation` matches at a node, with these operands absorbed."""

    operation: Operation
    types: Types
    name: str
    """The node's most specific name, and its own types."""
    own_types: Types
    absorbed: tuple[tuple[int, Match], ...]
    hand_written: bool

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, Match]]:
        yield path, self
        for index, operand in self.absorbed:
            yield from operand.walk((*path, index))


@dataclass(eq=False, slots=True)
class Tile:
    match: Match
    name: str
    cost: Cost
    shares: dict[Path, Cost] = field(default_factory=dict)
    """How `cost` is shown across the nodes, by the operand positions that lead to each."""


@dataclass(eq=False, slots=True)
class State:
    matches: tuple[tuple[Match, int], ...] = ()
    """Each with what absorbing it adds to the score, against giving the node its own tile."""
    tile: Tile | None = None


OPAQUE = State()
"""A value in a register."""

SHARED = State(((Match(Operation("shared"), (), "shared", (), (), False), -1),))
"""A value in a register that has other uses too."""


@lru_cache(maxsize=64)
def patterns_of(tti: TargetTransformInfo, loop: bool) -> tuple[set[Operation], dict[str, set[Operation]]]:
    """Every idiom and part of one that the target prices, and for each name the operands seen under it."""
    patterns: set[Operation] = set()
    operands: dict[str, set[Operation]] = {}
    pending = [parse_operation(text) for text in tti.operations(in_loop=loop) if "(" in text]
    while pending:
        if (operation := pending.pop()) not in patterns:
            patterns.add(operation)
            operands.setdefault(operation.name, set()).update(operation.operands)
            pending += operation.operands
    return patterns, operands


class Automaton:
    def __init__(self, tti: TargetTransformInfo, kind: CostKind, uniform: bool, loop: bool) -> None:
        self.prices = tti.prices(kind, uniform, loop)
        self.sizes = tti.prices(CostKind.CODE_SIZE, uniform, loop)
        self._patterns, self._operands = patterns_of(tti, loop)
        self._for_loops = {name for rows in tti.target.measured if loop for name in rows.operations[1]}
        self._below = cache(self._seen_below)
        self._leaves: dict[object, State] = {}
        self.transitions: dict[tuple[object, ...], State] = {}
        self._states: dict[object, State] = {}
        self._essentials: dict[tuple[str, State], State] = {}
        self._matches: dict[object, Match] = {}
        self._tiles: dict[Match, Tile | None] = {}

    def state(self, name: str, types: Types, operands: Sequence[State] = ()) -> State:
        key = name, types[0].text if len(types) == 1 else types, *operands  # A text hashes sooner than a type.
        found = self.transitions.get(key)
        if found is None:
            # Operands that differ only in what no idiom of this operation absorbs lead to the same state.
            essential = tuple(self._essential(name, state) for state in operands)
            reduced = *key[:2], *essential
            found = self.transitions.get(reduced) or self._new_state(name, types, essential)
            self.transitions[key] = self.transitions[reduced] = found
        return found

    def also(self, state: State, leaf: str, types: Types = ()) -> State:
        """An operand that an idiom may also describe as `leaf`, which does not absorb it."""
        key = state, leaf, types
        if key not in self._leaves:
            match = self._matches.setdefault((leaf, types), Match(Operation(leaf), types, "shared", (), (), False))
            self._leaves[key] = State((*state.matches, (match, -1)), state.tile)
        return self._leaves[key]

    def _seen_below(self, *names: str) -> set[Operation]:
        """The operands that idioms have under any of these, however a compare is turned."""
        turned = [each for name in names for each in (name, op(name).swapped)]
        return set().union(*(self._operands.get(each, ()) for each in turned))

    def _essential(self, name: str, operand: State) -> State:
        """An operand's state, without the matches that are of no use below `name`."""
        if (name, operand) not in self._essentials:
            allowed = self._below(*_names(name))
            matches = tuple([pair for pair in operand.matches if pair[0].operation in allowed])
            self._essentials[name, operand] = self._states.setdefault((matches, None), State(matches))
        return self._essentials[name, operand]

    def _new_state(self, name: str, types: Types, operands: Sequence[State]) -> State:
        scored = list(self._match_all(name, types, operands))
        ranked = sorted(scored, key=lambda pair: (pair[1], -_size(pair[0].operation)))
        score, tile = next((score, tile) for match, score in ranked if (tile := self._tile(match)))
        matches = tuple((match, own - score - _TILE) for match, own in scored if match.operation in self._patterns)
        return self._states.setdefault((matches, tile), State(matches, tile))

    def _match_all(self, name: str, types: Types, operands: Sequence[State]) -> Iterator[tuple[Match, int]]:
        for rank, each in enumerate(_names(name)):
            if rank and not op(name).same_code:
                break
            swapped, allowed = op(each).swapped, self._below(each)
            options = [
                [(None, 0), *(pair for pair in state.matches if pair[0].operation in allowed)] for state in operands
            ]
            for chosen in product(*options):
                below = [match.operation if match else ANY for match, _ in chosen]
                absorbed = tuple((index, match) for index, (match, _) in enumerate(chosen) if match)
                spellings = [_operation(each, *below), *([_operation(swapped, *below[::-1])] if swapped else [])]
                for turned, operation in enumerate(spellings):
                    is_wanted = operation in self._patterns or not (absorbed or rank or turned)
                    if is_wanted and (match := self._match(operation, name, types, absorbed)):
                        yield match, sum(score for _, score in chosen) + rank - self._preference(match)

    def _preference(self, match: Match) -> int:
        if match.absorbed and self._entry(match):
            return _WRITTEN
        if str(match.operation) in self._for_loops:
            return _IN_LOOP
        # Where conditions have registers of their own, a compare that is priced alone pays to leave them.
        joins_conditions = match.absorbed and match.own_types == (I1,) and is_mask(match.operation)
        return 2 * _TILE if joins_conditions and I1 in self.prices.legalizer.scalars else 0

    def _entry(self, match: Match) -> Cost | None:
        return self.prices.tables.entry(str(match.operation), match.types, self.prices.kind, self.prices.uniform)

    def _match(
        self, operation: Operation, name: str, own: Types, absorbed: tuple[tuple[int, Match], ...]
    ) -> Match | None:
        key = operation, name, own, absorbed
        if (match := self._matches.get(key)) is None and (types := _types_of(operation, own, absorbed)) is not None:
            is_edited = self.prices.of(name, *own).hand_written or any(each.hand_written for _, each in absorbed)
            match = self._matches[key] = Match(operation, types, name, own, absorbed, is_edited)
        return match

    def _tile(self, match: Match) -> Tile | None:
        if match not in self._tiles:
            self._tiles[match] = self._new_tile(match)
        return self._tiles[match]

    def _new_tile(self, match: Match) -> Tile | None:
        prices, text = self.prices, str(match.operation)
        if not match.absorbed:
            alone = prices.of(match.name, *match.own_types)
            return Tile(match, match.name, alone, {(): alone})
        if cost := self._entry(match):
            return self._shared_out(match, cost, {})
        if match.hand_written or (cost := prices.measured_idiom(text, match.types)) is None:
            return None
        parts = {path: self._price_of_part(match, path, part) for path, part in match.walk()}
        for path, part in match.walk():
            if part.operation.name in ("load", "store") and part.name != part.operation.name:
                plain = replace(part, name=part.operation.name)
                if part.name == "load.adjacent":
                    change = parts[path] + -1 * self._price_of_part(match, path, plain)
                else:
                    change = prices.of(part.name, *part.own_types) + -1 * prices.of(plain.name, *part.own_types)
                if change.value:
                    cost += replace(change, steps=(Step(f"{part.name} in place of {plain.name}: {change.value:+g}"),))
        if cost.value is not None and cost.value < 0:
            cost = replace(cost, value=0.0)
        return self._shared_out(match, cost, {path: part.value or 0.0 for path, part in parts.items()})

    def _price_of_part(self, whole: Match, path: Path, part: Match) -> Cost:
        """A part's price alone; for a load, with the extension that it feeds."""
        if part.name in (*CONSTANTS, "shared"):
            return Cost(0.0)
        if (
            op(part.name).family is Family.LOAD
            and (user := dict(whole.walk())[path[:-1]]).name in ("zext", "sext")
            and not isinstance(part.own_types[0], VectorType)
        ):
            return self.prices.of(f"{user.name}({part.name})", *user.own_types)
        return self.prices.of(part.name, *part.own_types)

    def _shared_out(self, match: Match, cost: Cost, alone: dict[Path, float]) -> Tile:
        """Show each part at its own price as far as the idiom's price reaches; the parts beyond it are free.

        One instruction's worth goes to the root, then loads are served, then the root, then the rest from the inside.
        """
        text = str(match.operation)
        parts = dict(match.walk())
        shares = dict.fromkeys(parts, 0.0)
        left = cost.value or 0.0
        if alone:
            size = self.sizes.measured_idiom(text, match.types)
            shares[()] = min(alone[()], left / max(1.0, (size and size.value) or 1.0))
            left -= shares[()]
            for path in sorted(
                parts, key=lambda path: (op(parts[path].name).family is not Family.LOAD, path != (), -len(path))
            ):
                taken = min(left, alone[path] - shares[path])
                shares[path] += taken
                left -= taken
        shares[()] += left
        whole = f"the idiom {describe(text, match.types)}"
        shown = {
            path: Cost(share, (Step(f"its share of {whole}" if share else f"absorbed by {whole}"),))
            for path, share in shares.items()
        }
        value = None if cost.value is None else shares[()]
        shown[()] = Cost(value, cost.because(f"its share of {whole}" if value != cost.value else whole).steps)
        return Tile(match, text, cost, shown)


@cache
def _names(name: str) -> list[str]:
    """The names under which an operation may be part of an idiom, the most specific first."""
    names = generalisations(name)
    if name == "chain.fadd.contract":
        names.insert(1, "chain.fadd")
    return names


def _types_of(operation: Operation, own: Types, absorbed: tuple[tuple[int, Match], ...]) -> Types | None:
    """The types that name an idiom; None if its operands disagree about them."""
    below = [match.types for _, match in absorbed if match.types and match.operation.name not in CONSTANTS]
    if operation.name == "select":
        return (*below[0], *own) if operation.operands and is_mask(operation.operands[0]) else own
    inner = max(below, key=len, default=())
    if any(inner[-len(types) :] != types for types in below):
        return None
    if not inner:
        return own
    if operation.name in ("splat", "gather"):
        return tuple(own[0].with_scalar(ty) for ty in inner)
    return (*inner, own[-1]) if operation.name in CASTS else inner


@lru_cache(maxsize=256)
def automaton_for(tti: TargetTransformInfo, kind: CostKind, uniform: bool, loop: bool = False) -> Automaton:
    return Automaton(tti, kind, uniform, loop)


def hiding_idioms(tti: TargetTransformInfo, operation: str, types: Sequence[Type]) -> list[str]:
    """The idioms that absorb an operation even when it has a hand-written entry, and so hide an edit to it."""
    name = parse_operation(operation).name
    first = types[0] if types else None
    hiding = []
    if "(" not in operation:
        is_packing = name == "bitcast" and (first is None or (isinstance(first, VectorType) and first.scalar == I1))
        if is_packing or (name == "ctpop" and not isinstance(first, VectorType)):
            lanes = "n" if first is None else first.bits
            hiding += [f"{each} <{lanes} x i1>" for each in ("reduce.add", "packed.parity")]
            hiding += [f"{each} <{lanes} x i1>" for each in ("packed.any", "packed.all") if is_packing]
        elif name in ("shuffle.broadcast", "insertelement.first"):
            hiding.append(describe("splat", tuple(types)))
    for entry in tti.target.entries:
        idiom = parse_operation(str(entry.op))
        is_on_mask = first is not None and first.scalar == I1 and idiom.has_compare
        fits = not (entry.type and types) or any(pattern.matches(ty) for pattern in entry.type for ty in types)
        is_whole = not idiom.operands or str(idiom) == operation
        if (fits or is_on_mask) and not is_whole and _mentions(idiom, parse_operation(operation)):
            hiding.append(str(entry))
    return hiding


def _mentions(idiom: Operation, part: Operation) -> bool:
    is_here = idiom == part or (not part.operands and part.name in generalisations(idiom.name))
    return is_here or any(_mentions(operand, part) for operand in idiom.operands)
