"""Persistent workers: a launcher that has loaded the planner stays for a moment, and works for the next ones.

To load the planner, its tables and LLVM takes longer than clang takes for most files. A worker takes one request at a
time, and listens only while it is idle. So nobody waits for one, and there are never more than the build has jobs.
Whenever none answers, the launcher does the work itself, with the same result.

Their sockets have Linux's abstract names, which leave no file behind. Both ends check that the other is the same user.
"""

from __future__ import annotations

import os
import pickle
import resource
import socket
import struct
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn, TypeVar, cast

from costmodel.llvm.tools import count_time, processor_time
from costmodel.workflows.build import cache
from costmodel.workflows.build.settings import idle_seconds

T = TypeVar("T")

_MOST_WORKERS = 64
_MOST_KIB = 2**19
"""A worker that has used more memory ends. To load another is quicker than to collect its garbage."""
_GREETING_SECONDS = 1.0


def run(tools: str, work: Callable[..., T], *arguments: object) -> T:
    """The result of the call, from a worker or from this process. `tools` is the installation."""
    seconds = idle_seconds()
    names = list(_names(tools)) if seconds else []
    is_in_a_build = bool(names) and cache.touch("mark", tools) > time.time() - seconds
    for name in names:
        with suppress(OSError, EOFError, pickle.UnpicklingError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_GREETING_SECONDS)
            connection.connect(name)
            if _is_ours(connection) and connection.recv(1):
                connection.settimeout(None)
                connection.sendall(pickle.dumps((os.getcwd(), dict(os.environ), work, arguments)))
                if (answer := _received(connection)) is None:
                    break
                count_time(answer[1])
                return cast(T, answer[0])
    result = work(*arguments)
    if names:
        cache.touch("mark", tools)
    if is_in_a_build:  # A command on its own leaves no process behind.
        with suppress(OSError):
            if os.fork() == 0:
                _serve(names, seconds)
    return result


def _names(tools: str) -> Iterator[str]:
    """Only a worker with the same programs, cache and view of the files may answer."""
    with suppress(OSError):
        view = os.readlink("/proc/self/ns/mnt"), os.stat("/").st_ino, os.getuid()
        key = cache.key_of(tools, os.path.abspath(cache.folder()), view)
        yield from (f"\0costmodel-{key}-{number}" for number in range(_MOST_WORKERS))


def _is_ours(connection: socket.socket) -> bool:
    _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.getuid())


def _received(connection: socket.socket) -> Any:
    with connection.makefile("rb") as stream:
        return pickle.load(stream)


def _serve(names: list[str], seconds: float) -> NoReturn:
    try:
        _detach()
        while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < _MOST_KIB:
            os.chdir("/")
            with _next_connection(names, seconds) as connection:
                if _is_ours(connection):
                    _answer(connection)
    finally:
        os._exit(0)


def _detach() -> None:
    """A build waits for all who hold its pipes."""
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if os.get_inheritable(number):
                os.dup2(nothing, number)


def _next_connection(names: list[str], seconds: float) -> socket.socket:
    """Raises `OSError` if none comes in time."""
    with socket.socket(socket.AF_UNIX) as listener:
        for name in names:
            with suppress(OSError):
                listener.bind(name)
                break
        listener.listen()
        listener.settimeout(seconds)
        return listener.accept()[0]


def _answer(connection: socket.socket) -> None:
    """After an error the answer is None, and the launcher meets that error itself."""
    start, is_done = processor_time(), threading.Event()

    def end_with_launcher() -> None:
        with suppress(OSError):
            connection.recv(1)
        if not is_done.is_set():
            os._exit(0)

    connection.sendall(b"!")
    folder, environment, work, arguments = _received(connection)
    threading.Thread(target=end_with_launcher, daemon=True).start()
    answer = None
    with suppress(Exception):
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        tempfile.tempdir = None
        answer = work(*arguments), processor_time() - start
    is_done.set()
    connection.sendall(pickle.dumps(answer))
