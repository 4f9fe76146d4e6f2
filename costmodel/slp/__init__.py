"""Reductions: match one, build its forms, price them, decide, rewrite."""
