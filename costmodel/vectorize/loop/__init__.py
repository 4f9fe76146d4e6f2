"""Reduction loops: find each one, build its plans as IR, price them, and choose."""
