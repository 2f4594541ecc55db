"""Speed benchmarks: `python -m perf`."""
