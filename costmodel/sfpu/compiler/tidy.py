"""Remove what coalescing has left idle: empty branches, scopes that test nothing, results that nobody reads."""

from __future__ import annotations

from costmodel.sfpu.compiler.code import BRANCH, END, JUMP, LABEL, REPEAT, Code, Step, liveness
from costmodel.sfpu.compiler.emit import RAW

_SILENT = (LABEL, JUMP, BRANCH)
_CLOSERS = ("SFPPOPC", "SFPENCC")


def tidy(code: Code) -> Code:
    steps = code.steps
    while True:
        live = liveness(steps).after
        kept = [
            step
            for step, after in zip(steps, live, strict=True)
            if not step.writes or not after.isdisjoint(step.writes)
        ]
        kept = _without_reloads(_without_idle_flags(kept))
        if kept == steps:
            return code.with_steps(steps)
        steps = kept


def _silenced(step: Step) -> Step:
    """The lanes' paths stay as they are, though nothing marks them any more."""
    return Step(BRANCH, exits=step.exits, holds=step.holds)


def _without_idle_flags(steps: list[Step]) -> list[Step]:
    result: list[Step] = []
    loud: list[int] = []
    for step in steps:
        if step.name in _CLOSERS:
            while loud and result[loud[-1]].name in ("SFPSETCC", "SFPCOMPC"):
                result[loud[-1]] = _silenced(result[loud[-1]])
                loud.pop()
            opener = _idle_opener(result, loud, step.name)
            if opener is not None:
                if opener >= 0 and step.name == "SFPPOPC":
                    result[loud[opener]] = _silenced(result[loud[opener]])
                    del loud[opener]
                continue
        elif step.name == END and result[loud[-1]].name == REPEAT:
            position = loud.pop()
            result[position], step = _silenced(result[position]), _silenced(step)
        if step.name not in _SILENT:
            loud.append(len(result))
        if step.name != BRANCH or step.exits:
            result.append(step)
    return result


def _idle_opener(steps: list[Step], loud: list[int], closer: str) -> int | None:
    """Where in `loud` the scope that is closing began (-1 for the start), if it has not changed the flags."""
    for position in range(len(loud) - 1, -1, -1):
        name = steps[loud[position]].name
        if name == ("SFPPUSHC" if closer == "SFPPOPC" else closer):
            return position
        if name in ("SFPSETCC", "SFPCOMPC", "SFPPOPC", REPEAT):
            return None
    return -1


def _without_reloads(steps: list[Step]) -> list[Step]:
    """A value that was just stored or loaded is still in its register."""
    result: list[Step] = []
    holders: dict[int, int] = {}
    for step in steps:
        address = step.imm if step.name in ("SFPLOAD", "SFPSTORE") and step.mode == RAW else None
        if step.name == "SFPLOAD" and holders.get(step.vd) == address:
            continue
        if step.name in (LABEL, JUMP, REPEAT, END):
            holders.clear()
        for register in step.writes:
            holders.pop(register, None)
        if step.name == "SFPSTORE":
            holders = {register: held for register, held in holders.items() if held != address}
        if address is not None:
            holders[step.vd] = address
        result.append(step)
    return result
