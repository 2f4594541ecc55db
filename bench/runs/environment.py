"""The software and hardware that a result was measured on."""

import atexit
import gc
import os
import platform
import re
import sys
import warnings
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

LIBRARIES = (
    "bundle-bench",
    "numpy",
    "scipy",
    "scikit-learn",
    "torch",
    "transformers",
    "open-clip-torch",
    "timm",
    "recbole",
    "torch-geometric",
    "sentence-transformers",
    "implicit",
    "lightgbm",
)


@cache
def libraries() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def hardware() -> str:
    """The processor, and the GPU if this process has used one."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    text = f"{os.cpu_count()} cores of {model[1] if model else platform.processor() or platform.machine()}"
    torch = sys.modules.get("torch")
    return f"{text}, {torch.cuda.get_device_name()}" if torch and torch.cuda.is_initialized() else text


def spare_the_collector() -> None:
    """For the command line. Imports make many lasting objects, which Python would search again and again."""
    gc.set_threshold(1_000_000)  # more than a command's imports make
    atexit.register(gc.freeze)  # spares the last search, when Python exits


def calm_torch() -> None:
    """For the harness's own processes, before torch is imported."""
    # Its threads spin while they wait, which is tens of times slower once another job takes a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    # torch-geometric sets this off. The torch that removes the function is ruled out in pyproject.toml.
    warnings.filterwarnings("ignore", "`torch.jit.script` is (deprecated|not supported)")
