"""LLVM IR as plain typed objects, read from the text that LLVM prints."""
