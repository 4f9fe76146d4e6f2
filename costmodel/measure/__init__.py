"""Real code: instruction counts, cycles, probes and calibration."""
