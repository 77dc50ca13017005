"""Runs the benchmark programs, watches them through /proc, and reports. See bench/run."""
