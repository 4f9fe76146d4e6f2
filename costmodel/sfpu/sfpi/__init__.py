"""SFPI C++, read through clang with headers of our own, in which a `vFloat` is one lane's value.

`headers` writes what clang includes, `source` makes one function of a header into IR, and `estimate` compiles that
for the count and the simulator.
"""
