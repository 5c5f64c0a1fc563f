"""Benchmarks of speed and accuracy. Each exits with status 1 if it misses a target."""
