"""Run every benchmark, or those named: python -m benchmarks [NAME ...]."""

import importlib
import os
import platform
import sys

from benchmarks.harness import arithmetic_rate, bandwidth
from minrisk.core.kernels.threads import thread_count

NAMES = [
    "doors",
    "first_run",
    "deciding",
    "trees",
    "fitting",
    "networks",
    "graphs",
    "analysis",
    "uncertain_costs",
    "streaming",
    "sql",
    "serving",
    "costs",
    "methods",
    "default_model",
    "capacity",
    "off_policy",
    "strategies",
    "limits",
    "effects",
]

if __name__ == "__main__":
    os.environ["MINRISK_COMPILE"] = "wait"  # All but the first run are timed on compiled code.
    chosen = sys.argv[1:] or NAMES
    if unknown := set(chosen) - set(NAMES):
        sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from {', '.join(NAMES)}.")
    print(
        f"Python {platform.python_version()} on {platform.machine()}, {thread_count()} threads. "
        f"Limits: memory {bandwidth() / 1e9:.1f} GB/s, arithmetic {arithmetic_rate() / 1e9:.0f} GFLOP/s.\n"
    )
    for name in chosen:
        importlib.import_module(f"benchmarks.{name}").run()
