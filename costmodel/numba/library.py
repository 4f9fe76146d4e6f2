"""Numba's code libraries. Ours edits its module before Numba's last optimization, where that is measured to gain."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target

from costmodel.llvm import child
from costmodel.llvm.embedded import module_from
from costmodel.llvm.machine import Machine
from costmodel.numba.fallback import warn_once
from costmodel.workflows.build.glance import outlines


class _Remembered(JITCodeLibrary):  # type: ignore[misc]
    """Compiles as Numba's own does, and keeps its loops as they were before LLVM vectorized them.

    Numba compiles `np.sum` once for all its callers, whichever comes first. So every library has to be of this kind.
    """

    unvectorized: Any = None

    def finalize(self) -> None:
        self.unvectorized = self._final_module.clone()
        super().finalize()


def remember_libraries() -> None:
    cpu_target.target_context.codegen()._library_class = _Remembered


def _callees(library: Any, seen: set[int]) -> Iterator[Any]:
    """Callers first, each once. A library that has only its finished code holds that of its own callees too."""
    for each in library._linking_libraries:
        if id(each) not in seen:
            seen.add(id(each))
            yield each
            yield from _callees(each, seen) if getattr(each, "unvectorized", None) else ()


class PlannedLibrary(JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any
    _linking_libraries: list[Any]
    explains = False
    explanation: list[str] | None = None

    def finalize(self) -> None:
        was_collecting = gc.isenabled()
        gc.disable()  # Planning makes many objects, and each collection would go through all of Numba's too.
        try:
            if edited := self._edited():
                module = module_from(edited, self._final_module.name)
                self._reload_init.update(*(each._reload_init for each in self._linking_libraries))
                self._final_module, self._linking_libraries = module, []
        except Exception as error:
            self.explanation = [cause := f"costmodel failed ({getattr(error, 'message', None) or repr(error)})"]
            warn_once(cause)
        finally:
            child.stop_idle_children()
            if was_collecting:
                gc.enable()
        super().finalize()

    def _edited(self) -> str:
        """Its module, linked with its callees, and with our edits; empty if there are none."""
        callees = list(_callees(self, set()))
        kept = [each.unvectorized for each in callees if getattr(each, "unvectorized", None) and each.name != "nrt"]
        if not any(any(outlines(f"{each}\n", any_loop=True, will_inline=True)) for each in (self._final_module, *kept)):
            return ""
        child.start_early()
        module = self._final_module.clone()
        own = _definitions(module)
        for each in callees:
            source = getattr(each, "unvectorized", None) if each.name != "nrt" else None
            module.link_in(source or each._get_module_for_linking(), preserve=True)
            own += _definitions(source) if source else []
        for name in own[len(_definitions(self._final_module)) :]:  # Each callee's own library has it for all others.
            module.get_function(name).linkage = "internal"
        codegen = self._codegen
        # Numba's first round, which inlines, and prunes the counting of references.
        passes, builder = codegen._module_pass_manager(loop_vectorize=False, slp_vectorize=False, opt=0, cost="cheap")
        passes.run(module, builder)
        from costmodel.workflows.build.embedded import improve_embedded

        names = [name for name in own if not name.startswith(("_ZN7cpython", "cfunc."))]
        text, self.explanation = improve_embedded(str(module), names, Machine(*codegen.magic_tuple()), self.explains)
        return text


def _definitions(module: Any) -> list[str]:
    return [each.name for each in module.functions if not each.is_declaration and each.linkage.name == "external"]
