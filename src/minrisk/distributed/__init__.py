"""Fitting and deciding on Dask arrays and frames. It needs the `dask` extra.

The work runs wherever Dask would run it: on the current client's cluster, or else on local threads.
"""

from importlib.util import find_spec

if not all(map(find_spec, ("dask", "distributed", "pandas", "pyarrow"))):
    raise ModuleNotFoundError(
        "Working on a cluster needs Dask. Install the `dask` extra, or: pip install 'dask[complete]'",
        name="dask",
    )

from minrisk.distributed.deciding import decide, estimate_priors
from minrisk.distributed.fitting import fit

__all__ = ["decide", "estimate_priors", "fit"]
