"""Speed benchmarks: `python -m perf`."""

import os

# As in the harness's workers, and for both sides. NumPy reads it on import, so it is set before any other module loads.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
