"""A compiler from LLVM IR to the SFPU.

    compilation = compile_function(module.functions[0], load_target("wormhole"), Options(max_trips=32))
    format_listing(compilation.program)

`passes` has the pipeline, and docs/sfpu-compiler.md describes it.
"""

from costmodel.sfpu.compiler.passes import PASSES, Compilation, Options, compile_function

__all__ = ["PASSES", "Compilation", "Options", "compile_function"]
