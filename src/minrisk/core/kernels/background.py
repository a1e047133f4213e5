"""Compiling in another process, so that nobody waits. Importing this does not load Numba.

Kernels come in families, each of which `minrisk compile` builds by running a small job. It leaves the machine
code in Numba's cache, and a mark beside that. Until the mark is there, callers use NumPy.
"""

import importlib.util
import os
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from minrisk.core.base.errors import InputError

_MODES = ("background", "wait", "never")
_ABANDONED = 300  # Seconds, after which a claim is taken for that of a process that was killed.

_ready: set[str] = set()
_started: set[str] = set()


def mode() -> str:
    stated = os.environ.get("MINRISK_COMPILE", "").strip().lower() or _MODES[0]
    if stated not in _MODES:
        raise InputError(f"MINRISK_COMPILE is {stated!r}. Set it to background, wait or never, or unset it.")
    return stated


@cache
def build() -> str:
    """A digest of all that a kernel is built from. Numba itself watches only the kernel's own file."""
    from hashlib import sha256

    digest = sha256(f"{sys.version} {np.__version__} {np.show_config('dicts')['SIMD Extensions']}".encode())
    for name in ("numba", "llvmlite"):
        with suppress(OSError, TypeError, AttributeError, ValueError):
            digest.update(Path(importlib.util.find_spec(name).origin).with_name("_version.py").read_bytes())  # type: ignore[union-attr, arg-type]
    for file in sorted(Path(__file__).parents[2].glob("*/kernels/*.py*")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:20]


def _first_folder() -> Path:
    """Where `minrisk compile` leaves its work, if whoever runs it may write there."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).parent / "__pycache__")


@cache
def cache_folder() -> Path | None:
    """The first that can be written, of the folders in which Numba would keep its cache."""
    user = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")  # noqa: PTH111
    for folder in (_first_folder(), Path(__file__).parent / "__pycache__", user):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder.resolve()
    return None


def mark(family: str) -> Path | None:
    """The file that says that a family is in the cache. Each installation has its own, as it has in Numba."""
    return (folder := cache_folder()) and folder / _mark_name(family)


def _mark_name(family: str) -> str:
    from hashlib import sha256

    place = sha256(os.fsencode(__file__)).hexdigest()[:8]
    return f"minrisk-{family}-{build()}{place}.ready"


def is_ready(family: str) -> bool | None:
    """Whether its kernels can be loaded now. If not they are put in hand, or it is None if they cannot be."""
    if family in _ready:
        return True
    if getattr(sys, "frozen", False):
        return None
    ready = mark(family)
    # Another user may have compiled them, into a folder that we can only read.
    if any(map(os.path.exists, filter(None, [ready, _first_folder() / _mark_name(family)]))):
        _ready.add(family)
        return True
    if ready is None:
        return None
    try:
        return False if _claimed(claim := ready.with_suffix(".busy")) else _start(family, claim)
    except (OSError, RuntimeError):
        return None


def _claimed(claim: Path) -> bool:
    with suppress(FileNotFoundError):
        if abs(time.time() - claim.stat().st_mtime) < _ABANDONED:
            return True
        claim.unlink()
    return False


def _start(family: str, claim: Path) -> bool | None:
    """The child holds none of our files, and may outlive us, so that the next run finds its work."""
    import subprocess

    if family in _started or not Path(sys.executable or "").name.lower().startswith("python"):
        return None  # Ours has failed, or Python is embedded in some other program.
    try:
        claim.touch(exist_ok=False)
    except FileExistsError:
        return False
    _started.add(family)
    paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path if path)
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "minrisk", "compile", family],
        env={**os.environ, "PYTHONPATH": paths},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,  # Out of reach of Ctrl-C. In a new session, Linux would ignore its low priority.
        creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)
        | getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    with suppress(AttributeError, OSError):
        os.setpriority(os.PRIO_PROCESS, child.pid, max(os.getpriority(os.PRIO_PROCESS, 0), 10))

    def see_out() -> None:
        child.wait()
        with suppress(OSError):
            claim.unlink()

    threading.Thread(target=see_out, daemon=True).start()
    return False
