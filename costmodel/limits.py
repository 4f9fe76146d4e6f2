"""Limits on input. Each lies well above what compilers and people really write."""

FILE_BYTES = 256 * 2**20
"""An IR or C file."""

TABLE_BYTES = 4 * 2**20
"""A hand-written target file."""

LANES = 4096
"""Elements of one vector."""

INTEGER_BITS = 4096

NESTING = 100
"""Depth of a type, a constant expression, a formula or a YAML value."""

BACKEND_SECONDS = 120
"""One job inside LLVM: parsing, optimizing or compiling a module."""

BACKEND_BYTES = 6 * 2**30
"""Address space of the process that runs LLVM."""
