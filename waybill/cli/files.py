"""The files that a person names on the command line."""

import stat
from pathlib import Path

from waybill.devstack.errors import StackError


def shown(file: Path | str) -> str:
    """A name that cannot break its line or steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(file))


def check_readable(file: Path) -> None:
    try:
        status = file.stat()
        if stat.S_ISDIR(status.st_mode):
            raise StackError(f"{shown(file)}: is a folder, not a photo or video")
        if not stat.S_ISREG(status.st_mode):
            raise StackError(f"{shown(file)}: is not a regular file")
        if not status.st_size:
            raise StackError(f"{shown(file)}: is empty")
        file.open("rb").close()
    except OSError as error:
        raise StackError(f"{shown(file)}: {error.strerror}") from None
