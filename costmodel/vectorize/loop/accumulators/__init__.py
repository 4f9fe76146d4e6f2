"""The accumulators that each part of a loop can have."""
