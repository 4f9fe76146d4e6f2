"""The cheapest way to meet needs from a row of places, each of which may serve several.

One sweep decides the places in order. All that the rest depends on is what the open needs (begun, but with places
still to come) lack, so for each such state only the cheapest way there is kept. In a program, the open needs are
about one for each loop around the place, and the states are few.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from operator import add
from typing import NamedTuple

Price = tuple[int, ...]
"""Compared in order, so that later members break ties."""

_WORK = 4096
"""For one place: states, times their open needs, times the units to try."""


class Need(NamedTuple):
    """A unit at a place counts towards `amount` as often as `places` names that place."""

    amount: int
    places: tuple[int, ...]


class _Choice(NamedTuple):
    """Units at a place, linked to the choices before it."""

    place: int
    units: int
    earlier: "_Choice | None"


_Lacks = frozenset[tuple[int, int]]
_Way = tuple[Price, _Choice | None]


def cheapest_cover(needs: Sequence[Need], prices: Mapping[int, Price]) -> Counter[int]:
    """The units for each place. Exact unless the states outgrow `_WORK`, as long latencies make them."""
    amounts: Counter[tuple[int, ...]] = Counter()
    for need in needs:
        places = tuple(sorted(need.places))
        amounts[places] = max(amounts[places], need.amount)
    needs = [Need(amount, places) for places, amount in amounts.items()]
    serves: dict[int, Counter[int]] = defaultdict(Counter)
    for number, need in enumerate(needs):
        for place in need.places:
            serves[place][number] += 1
    free = tuple(0 for _ in next(iter(prices.values()), ()))
    ways: dict[_Lacks, _Way] = {frozenset(): (free, None)}
    for place, served in sorted(serves.items()):
        opening = {number: needs[number].amount for number in served if needs[number].places[0] == place}
        closing = [number for number in served if needs[number].places[-1] == place]
        onward: dict[_Lacks, _Way] = {}
        for state, (price, choices) in ways.items():
            lacks, units = dict(state) | opening, 0
            while True:
                key = frozenset(lacks.items())
                if lacks.keys().isdisjoint(closing) and (key not in onward or price < onward[key][0]):
                    onward[key] = price, _Choice(place, units, choices) if units else choices
                if lacks.keys().isdisjoint(served):
                    break
                lacks = {number: lack - served[number] for number, lack in lacks.items() if lack > served[number]}
                price, units = tuple(map(add, price, prices[place])), units + 1
        ways = _most_promising(onward, needs, prices, place)
    placed: Counter[int] = Counter()
    _, choice = ways[frozenset()]
    while choice:
        placed[choice.place], choice = choice.units, choice.earlier
    return placed


def _most_promising(
    ways: dict[_Lacks, _Way], needs: Sequence[Need], prices: Mapping[int, Price], place: int
) -> dict[_Lacks, _Way]:
    """As many as `_WORK` allows, by their price so far and that of their dearest open need."""
    open_needs = {number for state in ways for number, _ in state}
    most = 1 + _WORK // max(1, sum(needs[number].amount for number in open_needs))
    if len(ways) <= most:
        return ways
    least = {number: min(prices[at][0] for at in needs[number].places if at > place) for number in open_needs}

    def outlook(state: _Lacks) -> tuple[int, Price]:
        price, _ = ways[state]
        return price[0] + max((lack * least[number] for number, lack in state), default=0), price

    return {state: ways[state] for state in sorted(ways, key=outlook)[:most]}
