"""Bayesian decisions: the action of least expected loss for every row.

    rows ─ densities ─▶ likelihood ─ × priors ─▶ posterior ─ × loss ─▶ risk ─ least ─▶ action

The public names are listed in ``__init__.pyi``, and each is imported on first use.
"""

import contextlib as _contextlib

import lazy_loader

from minrisk.migrations import modules as _modules

__version__ = "0.5.0"

_modules.find_moved_modules()

# Polars is imported on first use and needs this, which cannot be imported once the main thread has ended.
with _contextlib.suppress(RuntimeError):
    __import__("concurrent.futures.thread")

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# The public modules are attributes too, but `import *` must not load Matplotlib or need Dask.
__all__ = [name for name in _names if name not in ("distributed", "estimators", "plot")]
