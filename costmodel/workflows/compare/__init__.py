"""`costmodel compare`: one reduction across targets and widths."""
