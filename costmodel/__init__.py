"""An LLVM-style cost model for vectorized reductions, checked against real code generation.

`__all__` is the API: `__init__.pyi` lists it, and docs/api.md describes it. Everything else in the package is internal.
"""

import os
from importlib import import_module

__version__ = "0.1.0"

# Each name is imported when it is first used, so that a command pays only for what it needs.
with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as _stub:
    _HOMES = {words[-1]: words[1] for words in map(str.split, _stub) if words[:1] == ["from"]}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'costmodel' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
