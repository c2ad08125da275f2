"""Benchmarks, run by `make bench`, and the synthetic databases that tests use too."""
