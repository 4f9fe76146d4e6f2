"""Analyses of our IR: control flow, data flow and divergence."""
