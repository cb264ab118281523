"""Run by scripts/benchmark. docs/benchmarks.md and docs/statistics.md give the methods and the results."""
