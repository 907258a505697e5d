"""A service's command line: `serve`, `work` and `migrate`."""

import argparse
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import structlog
from prometheus_client import start_http_server
from pydantic import ValidationError

from shared.errors import StartupError, Transient
from shared.process import logs, tracing
from shared.process.settings import ServiceSettings

S = TypeVar("S", bound=ServiceSettings)

log = structlog.get_logger()

_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class Task(NamedTuple, Generic[S]):
    """A command that runs to its end."""

    name: str
    help: str
    run: Callable[[S], None]


def main(
    package: str,
    settings_type: type[S],
    *,
    serve: Callable[[S], AbstractContextManager[object]],
    work: Callable[[S], AbstractContextManager[object]],
    migrate: Callable[[S], None],
    tasks: Sequence[Task[S]] = (),
) -> None:
    """`serve` and `work` run during their block, which lasts until SIGTERM or SIGINT."""
    parser = argparse.ArgumentParser(f"python -m {package}", epilog="Settings: WAYBILL_* variables")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("serve", help="answer gRPC calls")
    commands.add_parser("work", help="do the background work")
    for task in (Task("migrate", "bring the schema up to this release", migrate), *tasks):
        commands.add_parser(task.name, help=task.help).set_defaults(task=task)
    arguments = parser.parse_args()
    command = arguments.command
    with _explaining_failure(f"{package} {command}"):
        settings = configure(settings_type)
        if "task" in arguments:
            arguments.task.run(settings)
            return
        with tracing.exporting(f"{package} {command}"):
            _run_until_stopped(serve(settings) if command == "serve" else work(settings), settings)
    # A job that outlasted the grace period is another worker's to pick up: do not wait for it.
    os._exit(0)


@contextmanager
def _explaining_failure(command: str) -> Iterator[None]:
    """End the process with a message, not a traceback, on what its operator can mend."""
    try:
        yield
    except StartupError as error:
        sys.exit(f"{command}: {error}")
    except Transient as fault:
        sys.exit(f"{command}: {fault.cause}")


def configure(settings_type: type[S]) -> S:
    """Read the settings, and log as they say."""
    try:
        settings = settings_type(**_from_files(settings_type))
    except ValidationError as error:
        problems = [
            "".join(f"WAYBILL_{str(name).upper()}: " for name in problem["loc"][:1])
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        ]
        raise StartupError("; ".join(problems)) from None
    logs.configure(settings.log_level)
    return settings


def _from_files(settings_type: type[S]) -> dict[str, Any]:
    """WAYBILL_X_FILE names a file that holds the value of WAYBILL_X, and takes precedence."""
    values = {}
    for name, field in settings_type.model_fields.items():
        variable = f"WAYBILL_{name.upper()}"
        if not (path := os.environ.get(f"{variable}_FILE")):
            continue
        if field.annotation == Path | None:
            # The file's text would be taken for a path, and quoted in the error that follows.
            raise StartupError(f"{variable}_FILE: name the file in {variable}")
        try:
            values[name] = Path(path).read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            raise StartupError(f"{variable}_FILE: cannot read {path} as text") from error
        if not values[name]:
            raise StartupError(f"{variable}_FILE: {path} is empty")
    return values


def _run_until_stopped(process: AbstractContextManager[object], settings: ServiceSettings) -> None:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with process:
        if settings.metrics_listen:
            _serve_metrics(settings.metrics_listen)
        # What has been loaded stays, and a call's objects die with it: collecting either is waste.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        log.info("started")
        # The kernel may hand the signal to another thread, which would not end an endless wait.
        while not stop.wait(0.2):
            pass
        log.info("draining")
    log.info("stopped")


def _serve_metrics(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        start_http_server(int(port), host.strip("[]"))
    except (OSError, OverflowError) as error:
        raise StartupError(f"WAYBILL_METRICS_LISTEN: {address}: {error}") from error
