"""`costmodel audit`: mispricings and wrong decisions, ours and LLVM's, against real code."""
