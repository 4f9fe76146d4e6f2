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

BACKEND_SECONDS = 30
BACKEND_SECONDS_PER_MIB = 120
"""Processor time for one job inside LLVM (parsing, optimizing or compiling a module), and more for each MiB of IR."""

BACKEND_SECONDS_VARIABLE = "COSTMODEL_BACKEND_SECONDS"
"""Replaces both."""

TOOL_SECONDS = 300
"""One run of an installed program, such as clang."""

PROBE_SECONDS = 10
"""One probe of a calibration, which takes milliseconds unless the back end hangs on it."""

BACKEND_BYTES = 6 * 2**30
"""Address space of the process that runs LLVM."""

COLLECTION = (3_000_000, 20, 100)
"""The garbage collector's thresholds in a command. A module is many small objects that all stay alive."""
