"""The work of `waybill upload`, which is slow to import."""

import hashlib
import itertools
import json
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from rich import progress
from rich.console import Console
from rich.table import Column

from waybill.cli.files import check_readable, shown
from waybill.client import Client, MediaFailedError, WaybillError, upload
from waybill.client.uploads import failure_name
from waybill.devstack.errors import StackError
from waybill.v1.media_approval_pb2 import MEDIA_STATE_FAILED, Media, MediaState

_SAME_FOR_EVERY_FILE = {
    grpc.StatusCode.UNAVAILABLE: "the service is not available",
    grpc.StatusCode.DEADLINE_EXCEEDED: "the service does not answer",
    grpc.StatusCode.UNIMPLEMENTED: "that address is not a media approval service",
    grpc.StatusCode.UNAUTHENTICATED: "the token was refused",
    grpc.StatusCode.PERMISSION_DENIED: "the token may not upload",
}


def upload_files(
    client: Client, files: Sequence[Path], fields: Mapping[str, Any], *, parallel: int, wait: float
) -> list[Media]:
    """Print a line for each file. Returns the media of those that succeeded."""
    succeeded = []
    for file in files:
        try:
            check_readable(file)
            media = _upload(client, file, fields, parallel=parallel, wait=wait)
            succeeded.append(media)
        except MediaFailedError as error:
            media = error.media
        except (StackError, WaybillError, OSError) as error:
            if isinstance(error, WaybillError) and error.code in _SAME_FOR_EVERY_FILE:
                raise StackError(f"{_SAME_FOR_EVERY_FILE[error.code]}: {error}") from None
            problem = error if isinstance(error, StackError) else f"{shown(file)}: {error}"
            print(f"waybill upload: {problem}", file=sys.stderr)
            continue
        print(f"{media.media_id}  {_outcome(media)}  {shown(file)}", flush=True)
    return succeeded


def _upload(client: Client, file: Path, fields: Mapping[str, Any], **options: Any) -> Media:
    """The operation id is derived from the file, so resuming needs no state on this machine."""
    status = file.stat()
    facts = [str(file.resolve()), file.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    digest = hashlib.sha256(json.dumps([facts, fields]).encode()).hexdigest()
    generations = itertools.count(1)
    with _progress_bar() as bar:
        row = bar.add_task(shown(Path(file.name)), total=status.st_size, start=False)
        while True:
            try:
                return upload(
                    client,
                    file,
                    operation_id=f"upload-{digest}-{next(generations)}",
                    progress=partial(_show_progress, bar, row),
                    **fields,
                    **options,
                )
            except MediaFailedError:
                # One that an earlier run began has since expired, failed or been deleted.
                if bar.tasks[0].started:
                    raise


def _progress_bar() -> progress.Progress:
    console = Console(stderr=True)
    name = Column(no_wrap=True, max_width=32)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False, table_column=name),
        progress.BarColumn(),
        progress.DownloadColumn(binary_units=True),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


def _show_progress(bar: progress.Progress, row: progress.TaskID, sent: int, _total: int) -> None:
    if bar.tasks[0].started:
        bar.update(row, completed=sent)
    else:
        # What an earlier run sent must not count towards the speed.
        bar.reset(row, completed=sent)


def _outcome(media: Media) -> str:
    state = MediaState.Name(media.state).removeprefix("MEDIA_STATE_")
    if media.state != MEDIA_STATE_FAILED:
        return state
    return f"{state} ({failure_name(media)})"
