"""LLVM, kept at arm's length: llvmlite runs only in a child process, and only plain data crosses over."""
