"""Writing a file so that it appears whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `path` if the block succeeds."""
    # The name ends as the target's does, since libraries choose the format by it.
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name[-40:]}")
    try:
        yield draft
        draft.replace(path)
    finally:
        remove(draft)


def remove(path: Path) -> None:
    """Delete a file, or the directory that is a Zarr image, if it exists."""
    if path.suffix == ".zarr" and path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)  # interrupted tasks may still be writing
    else:
        path.unlink(missing_ok=True)
