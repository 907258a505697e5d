"""Saves small files that hold something private."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

Save = str | os.PathLike[str] | Callable[[str], object]


def store(save: Save | None, text: str) -> None:
    if callable(save):
        save(text)
    elif save is not None:
        write_private(Path(save), text)


def write_private(path: Path, text: str) -> None:
    """Only its owner can read the file. After a power cut it is the old one or the new one."""
    handle, staged = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(handle)
        Path(staged).replace(path)
    finally:
        Path(staged).unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
