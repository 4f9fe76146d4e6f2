"""The options of `cc`, which stand before the compiler's name, or in `COSTMODEL_CC_FLAGS`."""

from __future__ import annotations

import os
from collections import namedtuple
from collections.abc import Sequence

from costmodel.errors import InputError, did_you_mean, excerpt

FLAGS_VARIABLE = "COSTMODEL_CC_FLAGS"
IDLE_VARIABLE = "COSTMODEL_CC_IDLE"
_WITH_VALUE = ("--dispatch", "--only", "--target")
_SWITCHES = ("--whole-arrays",)

# Most commands are only passed on, and `typing` or `argparse` would add a third to the time that this takes.
Settings = namedtuple("Settings", ["dispatch", "only", "target", "whole_arrays"], defaults=["", "", "", False])


class SettingsError(InputError):
    """A mistake in these options. It stops the build, which no failure of our own does."""


def split_command(words: Sequence[str]) -> tuple[Settings, list[str]]:
    """Our settings, and the compiler's command."""
    found: dict[str, str | bool] = {}
    rest = list(words)
    if inherited := os.environ.get(FLAGS_VARIABLE):
        import shlex

        try:
            own = shlex.split(inherited)
        except ValueError as error:
            raise InputError(f"cannot read {FLAGS_VARIABLE}: {str(error).lower()}") from None
        _take_options(own, found)
        if own:
            raise InputError(f"{FLAGS_VARIABLE} holds {excerpt(own[0])}, which is no option of `costmodel cc`")
    _take_options(rest, found)
    if not rest:
        raise InputError("name the compiler and its arguments, as in `costmodel cc clang -O3 -c x.c`")
    return Settings(**found), rest


def _take_options(words: list[str], found: dict[str, str | bool]) -> None:
    while words and words[0].startswith("-"):
        name, equals, value = ("--target" if (word := words.pop(0)) == "-t" else word).partition("=")
        if name == "--":
            return
        if name not in (*_WITH_VALUE, *_SWITCHES):
            hint = did_you_mean(name, (*_WITH_VALUE, *_SWITCHES)) or "; the compiler's own flags go after its name"
            raise InputError(f"unknown option {excerpt(name)}{hint}")
        if name in _WITH_VALUE and not (value := value if equals else words.pop(0) if words else ""):
            raise InputError(f"{name} needs a value")
        found[name[2:].replace("-", "_")] = value or True


def idle_seconds() -> int:
    """For how long a worker waits for its next request. With zero, there are no workers."""
    if not (text := os.environ.get(IDLE_VARIABLE) or "3").isdecimal() or int(text) > 3600:
        raise SettingsError(f"{IDLE_VARIABLE} is {excerpt(text)}; give a whole number of seconds, up to 3600")
    return int(text)


def as_flags(settings: Settings) -> list[str]:
    given = ((f"--{name.replace('_', '-')}", value) for name, value in settings._asdict().items() if value)
    return [name if value is True else f"{name}={value}" for name, value in given]
