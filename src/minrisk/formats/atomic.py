"""Writing a file so that a failure leaves the old one as it was."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from minrisk.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` if the block ends well."""
    given = Path(path)
    if given.is_dir():
        raise InputError(f"Cannot write {given}: it is a folder. Name a file inside it.")
    if given.exists() and not given.is_file():  # A device or a pipe cannot be replaced.
        yield given
        return
    final = given.resolve()
    draft = final.with_name(f".{final.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        draft.touch(exist_ok=False)
        if final.exists():
            shutil.copymode(final, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(final)
    except OSError as error:
        raise InputError(
            f"Cannot write {given}: {error.strerror or error}. Nothing was changed. "
            "Check that the folder exists, is writable and has room."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()
