"""Target files: their schema, loading, inheritance, formulas, measured rows and editing."""
