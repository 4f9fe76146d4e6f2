"""The vectorizers: `slp` for straight-line code, `loop` for loops, and what they share in `reduction`."""
