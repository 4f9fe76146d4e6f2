"""Horizontal reductions: `find` them, build their `forms` as IR, `decide` by price, and `rewrite` the module."""
