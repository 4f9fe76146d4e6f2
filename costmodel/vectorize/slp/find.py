"""Find the reductions of a function: trees of one associative operator, scalar or already vectorized.

A step joins a tree if nothing but the next step uses it. So a partial sum that has other users ends one
reduction and is a term of the next. A reduction lies in one block; values from other blocks are its inputs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection

from costmodel.analysis.cycles import Cycle
from costmodel.analysis.loops import analyze_loops
from costmodel.analysis.ranges import Range
from costmodel.ir.addresses import Addresses
from costmodel.ir.graphs import walk
from costmodel.ir.layout import layout_of
from costmodel.ir.locations import source_location
from costmodel.ir.meaning import EXTENSIONS, MIN_MAX, identity
from costmodel.ir.types import I1, IntType, Type, is_scalable
from costmodel.ir.values import Block, Constant, Function, Instruction, Value
from costmodel.vectorize.reduction.hints import loop_properties
from costmodel.vectorize.reduction.kinds import MASK_KINDS
from costmodel.vectorize.slp import graph
from costmodel.vectorize.slp.carried import Accumulator, find_accumulators, innermost
from costmodel.vectorize.slp.facts import constant_operand, counted_bit
from costmodel.vectorize.slp.graph import (
    access_of,
    has_one_use,
    make,
    uses,
)
from costmodel.vectorize.slp.lift import MOST_LANES
from costmodel.vectorize.slp.links import LINK_OPERATIONS, Link, Term, link_of
from costmodel.vectorize.slp.siblings import with_siblings
from costmodel.vectorize.slp.sites import Refusal, Scope, Site
from costmodel.vectorize.slp.spellings import with_all_flags, with_distances

_ENOUGH_TERMS = 4
"""Fewer terms are a reduction only if they are alike; otherwise every `a + b` would be one."""

_SMALL_FUNCTION = 64
"""Fewer terms than that matter only in a function that does little else: one of up to this many instructions."""

_LOOP = "it is a loop, which `costmodel loop` plans"
_FAMILIES = {"sub": "add", "or": "add", "fsub": "fadd", "fmuladd": "fadd"}


def find_sites(
    function: Function, is_opaque: Callable[[Type], bool], *, pieces: bool = False
) -> tuple[list[Site], list[Refusal]]:
    """In the order of the text, and then the loops. With `pieces`, one trip's share of a loop is a site like any other.

    Without, such a piece is kept only if LLVM's SLP has vectorized it, since that may be harmful.
    """
    addresses = Addresses(layout_of(function.module))
    accumulators = find_accumulators(function)
    carried: dict[Value | None, Accumulator] = {step: each for each in accumulators for step in each.chain}
    is_small = not accumulators and sum(len(block.instructions) for block in function.blocks) <= _SMALL_FUNCTION
    sites: list[Site] = []
    refusals: list[Refusal] = []
    for block in function.blocks:
        if not _may_reduce(block, 2 if is_small else _ENOUGH_TERMS):
            continue
        found = []
        for site in _sites_in(block, addresses, is_opaque):
            loop = next((carried[step.origin] for step in site.steps if step.origin in carried), None)
            site.is_piece = loop is not None and not pieces
            if loop and not pieces and (site.form == "scalar" or site.obstacle or _is_vectorized(loop)):
                continue
            if site.form == "scalar" and site.lanes < _ENOUGH_TERMS and not is_small:
                continue
            if site.obstacle:
                refusals.append(Refusal(site.root, site.kind, site.lanes, site.obstacle))
            else:
                found.append(site)
        sites += with_siblings(found)
        unread = (each for each in block.instructions if each.intrinsic and each not in carried)
        refusals += filter(None, (_unreadable(instruction, is_opaque) for instruction in unread))
    return sites, refusals + _loops(function, innermost(accumulators))


def _is_vectorized(accumulator: Accumulator) -> bool:
    return accumulator.phi.type.lanes > 1 or "llvm.loop.isvectorized" in loop_properties(accumulator.cycle)


def _loops(function: Function, accumulators: list[Accumulator]) -> list[Refusal]:
    """One for each kind in each loop of the source, which LLVM may have made several of."""
    is_any_fixed = any(_may_be_fixed(each.cycle) and not _is_vectorized(each) for each in accumulators)
    trips = {loop.cycle.header: loop.trips for loop in analyze_loops(function)} if is_any_fixed else {}
    found: dict[object, Refusal] = {}
    for each in accumulators:
        root, times = each.steps[-1], trips.get(each.cycle.header)
        key = source_location(root) or each.cycle, each.kind
        is_counted = times and each.phi.type.lanes == 1 and not _is_vectorized(each) and key not in found
        lanes = (times or 0) * len(each.steps) if is_counted else None
        found.setdefault(key, Refusal(root, each.kind, lanes, _LOOP, is_loop=True))
    return list(found.values())


def _may_be_fixed(cycle: Cycle) -> bool:
    """Whether some exit compares a counter with a constant, and the counter starts at one."""
    tests = [block.terminator.operands[0] for block in cycle.own_exiting if block.terminator.opcode == "br"]
    starts = (each for phi in cycle.header.phis for each in phi.operands)
    has_bound = any(isinstance(test, Instruction) and isinstance(test.arguments[-1], Constant) for test in tests)
    return len(tests) == 1 and has_bound and any(isinstance(each, Constant) for each in starts)


def _sites_in(block: Block, addresses: Addresses, is_opaque: Callable[[Type], bool]) -> list[Site]:
    """Two freezes of one poison value may differ, so only a site that alone sees a `freeze` may do it again."""
    pinned: set[Value] = set()
    while True:
        finder = _Finder(Scope(block, addresses, is_opaque, pinned))
        sites = finder.sites(block)
        nodes = finder.scope.nodes
        shared = {value for value, node in nodes.items() if node.op == "freeze" and node not in finder.claimed}
        if not (sites and shared):
            return sites
        pinned |= shared


def _may_reduce(block: Block, terms: int) -> bool:
    """Whether it has a vector that becomes a scalar, a compare of wide loads, or enough like steps in one tree."""
    trees: dict[Value, tuple[str, int]] = {}
    for instruction in block.instructions:
        op, operands = instruction.intrinsic or instruction.opcode, instruction.operands
        if op.startswith(graph.REDUCE) or (op in ("bitcast", "extractelement") and _ends_a_vector(instruction)):
            return True
        if op == "icmp":
            if instruction.predicate in ("eq", "ne") and any(map(_is_underaligned, operands)):
                return True
        elif op in (*EXTENSIONS, "shl") and operands[0] in trees:
            trees[instruction] = "", trees[operands[0]][1]
        elif op in LINK_OPERATIONS:
            family, steps = "" if op == "select" else _FAMILIES.get(op, op), 1
            for operand in operands:
                if (tree := trees.get(operand)) and (tree[0] == family or not (family and tree[0])):
                    steps += tree[1]
            if steps >= terms - 1:
                return True
            trees[instruction] = family, steps
    return False


def _ends_a_vector(instruction: Instruction) -> bool:
    """A cast to an integer, or a lane that a step takes or that lies under a shuffle."""
    vector = instruction.operands[0]
    if instruction.opcode == "bitcast":
        return vector.type.lanes > 1 and isinstance(instruction.type, IntType)
    inner = vector.arguments if isinstance(vector, Instruction) else []
    return any((user.intrinsic or user.opcode) in LINK_OPERATIONS for user in instruction.users) or any(
        isinstance(each, Instruction) and each.opcode == "shufflevector" for each in inner
    )


def _is_underaligned(value: Value) -> bool:
    if isinstance(value, Instruction) and value.opcode == "freeze":
        value = value.arguments[0]
    return isinstance(value, Instruction) and value.opcode == "load" and 8 * value.details.align < value.type.bits


def _unreadable(call: Instruction, is_opaque: Callable[[Type], bool]) -> Refusal | None:
    if not call.intrinsic.startswith(graph.REDUCE):
        return None
    ty = call.arguments[-1].type
    if is_scalable(ty):
        reason = "a scalable vector has no scalar chain"
    elif is_opaque(ty):
        reason = f"{ty} is a register of the target's own, not a vector of lanes"
    elif ty.lanes > MOST_LANES:
        reason = f"vectors of more than {MOST_LANES} lanes are not taken apart"
    else:
        return None
    return Refusal(call, call.intrinsic.removeprefix(graph.REDUCE), ty.lanes, reason)


class _Finder:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.facts = scope.facts
        self.absorbed: set[Value] = set()
        self.claimed: set[Value] = set()
        """The steps of each site, and the operands that only it uses."""

    def sites(self, block: Block) -> list[Site]:
        """A doubtful reduction inside another's operands (each term a product of four) is left to the outer one."""
        candidates = []
        for instruction in reversed(block.instructions):
            node = self.scope.nodes.get(instruction)
            if node and node not in self.absorbed and (link := link_of(node, self.scope.unpacker)):
                site, leaves = self._collect(instruction, link)
                if site.op in ("or", "xor", "add") and site.form == "scalar" and node.type != I1:
                    leaves, hidden = with_all_flags(leaves, self.facts)
                    site.steps += hidden
                leaves = self._widened(site, with_distances(leaves) if site.op == "add" else leaves)
                self.absorbed.update(site.steps)
                leaves = [leaf for leaf in leaves if not _is_identity(leaf, site)] or leaves[:1]
                (self._split_ordered if site.ordered else self._split_start)(site, leaves)
                if self._is_reduction(site):
                    candidates.append(site)
        self.scope.results |= {site.result for site in candidates if self._is_certain(site)}
        sites: list[Site] = []
        for site in candidates:
            if site.result not in self.claimed:
                sites.append(site)
                self.claimed |= self.scope.owned(site.steps)
        self.scope.results |= {site.result for site in sites}
        return sites[::-1]

    def _collect(self, root: Instruction, link: Link) -> tuple[Site, list[Term]]:
        """The tree under `root`, and its leaves from left to right."""
        site = Site(self.scope, root, link.op, link.flags, link.ordered)
        expanded: set[Value] = set()
        leaves: list[Term] = []
        pending: list[tuple[Term, Link | None]] = [(Term(site.result), link)]
        while pending:
            found = self._expand(site, pending, expanded)
            lanes = {} if site.ordered else self._whole_vectors(site, found)
            leaves += (leaf for leaf in found if leaf.node not in lanes)
            self._absorb_extracts(site, lanes)
            terms = [Term(lanes[leaf.node], leaf.negated) for leaf in found if leaf.node in lanes]
            pending = [
                (term, None if _is_closed(term, site) else self._inner_link(site, term.node, link, []))
                for term in terms
            ]
        return site, leaves

    def _whole_vectors(self, site: Site, leaves: list[Term]) -> dict[Value, Value]:
        """The lane behind each leaf that is extracted from a vector which nothing else reads.

        LLVM ends a reduction of two lanes in this way. A vector that is only loaded makes no site a vectorized one.
        """
        extracts = [leaf.node for leaf in leaves if leaf.node.op == "extractelement" and has_one_use(leaf.node)]
        reads = Counter(extract.arguments[0] for extract in extracts)
        lanes = {}
        for extract in extracts:
            vector = extract.arguments[0]
            is_own = 1 < reads[vector] == len(uses(vector))
            if is_own and vector.op != "input" and (vector.op != "load" or site.form != "scalar"):
                lanes[extract] = self.scope.unpacker.lanes(vector)[extract.arguments[1].number or 0]
        return lanes

    def _absorb_extracts(self, site: Site, extracts: Collection[Value]) -> None:
        site.steps += extracts
        if extracts and site.form == "scalar":
            site.form = "reduce"

    def _expand(self, site: Site, stack: list[tuple[Term, Link | None]], expanded: set[Value]) -> list[Term]:
        leaves = []
        while stack:
            (node, negated), step = stack.pop()
            if step is None:
                leaves.append(_unsigned(Term(node, negated), site))
                continue
            parts = [node, *step.helpers]
            self._absorb(site, parts, step)
            operands: list[tuple[Term, Link | None]] = []
            for operand, minus in step.operands:
                is_leaf = operand in expanded or (site.ordered and _has_spine(step, operands))
                is_leaf |= minus and step.op == "fadd" and "nsz" not in step.flags  # -(1 - 1) is -0, but -1 + 1 is 0.
                inner = None if is_leaf else self._inner_link(site, operand, step, parts)
                if inner:
                    expanded.add(operand)
                operands.append((Term(operand, negated != minus), inner))
            if site.ordered:
                operands.sort(key=lambda each: each[1] is None)
            stack += operands[::-1]
        return leaves

    def _widened(self, site: Site, leaves: list[Term]) -> list[Term]:
        """InstCombine narrows the first steps of a chain of extended terms, which hides them in one leaf."""
        found = [(at, link) for at, leaf in enumerate(leaves) if (link := self._narrowed_link(site, leaf.node))]
        if len(found) != 1:
            return leaves
        at, link = found[0]
        extension, negated = leaves[at]
        assert isinstance(extension.arguments[0].origin, Instruction)
        inner, terms = self._collect(extension.arguments[0].origin, link)
        signed = extension.op == "sext"
        if site.op == "add" and not self._cannot_wrap(inner, terms, signed):
            return leaves
        site.steps += [extension, *inner.steps]
        site.form = inner.form if site.form == "scalar" else site.form
        wide = [Term(make.resize(term.node, extension.type, signed=signed), negated) for term in terms]
        return [*leaves[:at], *wide, *leaves[at + 1 :]]

    def _narrowed_link(self, site: Site, leaf: Value) -> Link | None:
        if leaf.op not in EXTENSIONS or leaf.arguments[0].type == I1 or site.op == "mul":
            return None
        if any(not has_one_use(node) for node in (leaf, leaf.arguments[0])):
            return None
        # Zero-extended values are not negative, so both orders agree on them.
        op = "u" + site.op[1:] if site.op in MIN_MAX and leaf.op == "zext" else site.op
        link = link_of(leaf.arguments[0], self.scope.unpacker)
        return link if link and link.op == op else None

    def _cannot_wrap(self, site: Site, terms: list[Term], signed: bool) -> bool:
        if any(term.negated for term in terms):
            return False
        if all(step.op == "add" and ("nsw" if signed else "nuw") in step.flags for step in site.steps):
            return True
        total = Range(*map(sum, zip(*(self.facts.range(term.node) for term in terms), strict=True)))
        if signed:
            return total.signed_bits <= site.root.type.bits
        return all(self.facts.range(term.node).low >= 0 for term in terms) and total.bits <= site.root.type.bits

    def _absorb(self, site: Site, parts: list[Value], step: Link) -> None:
        for at, part in enumerate(parts):
            if part.origin and (not at or has_one_use(part)):
                site.steps.append(part)
        site.flags &= step.flags
        site.logical |= step.logical
        site.drops_nan |= step.drops_nan
        site.obstacle = site.obstacle or step.obstacle
        if site.form != "packed" and step.form != "scalar":
            site.form = step.form

    def _inner_link(self, site: Site, node: Value, parent: Link, parts: list[Value]) -> Link | None:
        """The step that `node` is, if it belongs to the site's tree."""
        if isinstance(node.origin, Instruction):
            is_lane = not parts[0].origin and has_one_use(node) and _is_inserted_once(node.origin)
            if len(node.origin.users) > len(parts) or not (is_lane or set(parts).issuperset(self.scope.users(node))):
                return None
            if len(parent.operands) == 2 and parent.operands[0].node is parent.operands[1].node:
                return None
        elif any(isinstance(operand, Constant) for operand in node.arguments) and node.op != "select":
            return None  # A lane of `v + 3` is one term.
        link = link_of(node, self.scope.unpacker)
        if link and site.op in ("add", "xor") and node.op == "or" and "disjoint" in node.flags:
            link = link._replace(op=site.op)
        if link is None or (link.op, link.ordered) != (site.op, site.ordered):
            return None
        return link if bool(link.obstacle) == bool(site.obstacle) or site.ordered else None

    def _split_start(self, site: Site, leaves: list[Term]) -> None:
        """The start is any constant, and the only phi, partial result or term that is unlike the others."""
        terms = [leaf for leaf in leaves if not isinstance(leaf.node, Constant)]
        shapes = Counter(self.facts.shape(term.node).number for term in terms)
        inputs = [term for term in terms if term.node.op == "input"]
        for odd in (
            [term for term in terms if not counted_bit(term.node)],
            [term for term in terms if isinstance(phi := term.node.origin, Instruction) and phi.opcode == "phi"],
            [term for term in terms if term.node.op == site.op and not has_one_use(term.node) and term.node.origin],
            inputs if len(inputs) == 1 and self._is_apart(inputs[0], terms) else [],
            [term for term in terms if shapes[self.facts.shape(term.node).number] == 1 and self._is_apart(term, terms)],
        ):
            if len(odd) == 1 and len(terms) > 2:
                site.start, terms = odd, [term for term in terms if term is not odd[0]]
                break
        site.start += [leaf for leaf in leaves if isinstance(leaf.node, Constant)]
        site.terms = terms

    def _is_apart(self, term: Term, terms: list[Term]) -> bool:
        """A term of its own shape may still be a lane that InstCombine simplified: it then reads the same values."""
        other = terms[0] if term is not terms[0] else terms[-1]
        return not _sources(term.node) & _sources(other.node)

    def _split_ordered(self, site: Site, leaves: list[Term]) -> None:
        """The start is all that comes before the run of like terms at the end. Only the first two may swap."""
        shapes = [self.facts.shape(leaf.node) for leaf in leaves]
        like = [shape.number == shapes[-1].number for shape in shapes]
        if len(leaves) > 2 and like[0]:
            one, two, three = (shape.position for shape in shapes[:3])
            if not like[1] or two < one < three or two > one > three:
                leaves[:2], like[:2] = leaves[1::-1], like[1::-1]
        first = max((at + 1 for at, is_like in enumerate(like) if not is_like), default=0)
        if len(leaves) - first < 3:
            first = int(isinstance(leaves[0].node, Constant))
            if any(leaf.node.op == site.op and has_one_use(leaf.node) for leaf in leaves):
                site.obstacle = "it is a tree, and without reassoc only a chain from left to right can be kept"
                leaves = self._under(leaves, site.op)
        site.start, site.terms = leaves[:first], leaves[first:]

    def _under(self, branches: list[Term], op: str) -> list[Term]:
        def is_leaf(node: Value) -> bool:
            return node.op != op or not has_one_use(node)

        nodes = walk((branch.node for branch in branches), is_leaf)
        self.absorbed.update(node for node in nodes if not is_leaf(node))
        return [Term(node) for node in nodes if is_leaf(node)]

    def _is_certain(self, site: Site) -> bool:
        return site.form != "scalar" or site.like_neighbours >= _ENOUGH_TERMS

    def _is_reduction(self, site: Site) -> bool:
        if site.lanes < 2 or (site.form == "scalar" and _assembles_a_word(site)):
            return False
        if site.form != "scalar" or site.lanes >= _ENOUGH_TERMS:
            return True
        if site.obstacle or (site.ordered and site.lanes == 2) or len({term.negated for term in site.terms}) > 1:
            return False
        return site.like_neighbours == site.lanes or (site.lanes == 3 and site.kind in MASK_KINDS.values())


def _assembles_a_word(site: Site) -> bool:
    """As `p[0] << 8 | p[1]` does, which a back end makes one load of."""
    places = set()
    for node, _ in site.terms if site.op in ("or", "add") else ():
        shift = constant_operand(node) if node.op == "shl" else 0
        node = node.arguments[0] if node.op == "shl" else node
        if shift is None or node.op != "zext" or node.arguments[0].op != "load" or shift % node.arguments[0].type.bits:
            return False
        places.add(shift)
    return len(places) == site.lanes


def _is_closed(lane: Term, site: Site) -> bool:
    return lane.node.origin is not None or (lane.negated and site.op == "fadd" and "nsz" not in site.flags)


def _is_inserted_once(scalar: Instruction) -> bool:
    """Whether its only user puts it into one lane of a vector, and does not start a splat."""
    user = scalar.users[0]
    return user.opcode == "insertelement" and all(each.opcode != "shufflevector" for each in user.users)


def _has_spine(step: Link, earlier: list[tuple[Term, Link | None]]) -> bool:
    """An ordered chain continues through one operand of a step, and through the first of an intrinsic."""
    return bool(earlier) and (len(step.operands) > 2 or earlier[0][1] is not None)


def _sources(term: Value) -> set[object]:
    """The arrays and inputs that lie close under a term."""
    found: set[object] = set()
    level = [term]
    for _ in range(5):
        found |= {each.stream for each in map(access_of, level) if each} | {
            each for each in level if each.op == "input"
        }
        level = [operand for node in level if not access_of(node) for operand in node.arguments]
    return found


def _unsigned(term: Term, site: Site) -> Term:
    """A counted bit as a zero extension, however it was written."""
    node = term.node
    if (
        isinstance(node, Instruction)
        and node.op == "select"
        and (folded := make.repeat(node, node.arguments)).op != "select"
    ):
        node = folded
    if site.op == "add" and node.op == "sext" and node.arguments[0].type == I1:
        return Term(make.resize(node.arguments[0], node.type), not term.negated)
    return Term(node, term.negated)


def _is_identity(term: Term, site: Site) -> bool:
    node = term.node
    if not isinstance(node, Constant):
        return False
    if site.op == "fadd":
        is_zero = node.name.removeprefix("-") == "0.000000e+00"
        return is_zero and (node.name.startswith("-") != term.negated or "nsz" in site.flags)
    return site.op in ("add", "or", "xor", "mul", "and", "fmul") and node.name == identity(site.op, node.type).name
