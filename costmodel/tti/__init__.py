"""Prices: TargetTransformInfo, legalization, idioms and whole functions."""
