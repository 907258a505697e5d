"""Runs a service's examinations, and prints what each found."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from shared.errors import StartupError, Transient
from shared.process.commands import configure
from shared.process.logs import fault_name
from shared.process.settings import ServiceSettings

S = TypeVar("S", bound=ServiceSettings)

_VERDICTS = {True: "ok", False: "FAIL", None: "note"}


class Finding(NamedTuple):
    # None if it cannot be told, or is no fault in itself.
    ok: bool | None
    # What was seen and, if that is wrong, what to do. It quotes no secret.
    text: str


def expect(holds: object, good: str, bad: str) -> Finding:
    return Finding(bool(holds), good if holds else bad)


def main(
    settings_type: type[S], examinations: Mapping[str, Callable[[S], Iterable[Finding]]]
) -> None:
    try:
        settings = configure(settings_type)
    except StartupError as error:
        _print("settings", Finding(False, str(error)))
        sys.exit(1)
    failed = False
    for subject, examine in examinations.items():
        for finding in findings(examine, settings):
            _print(subject, finding)
            failed |= finding.ok is False
    sys.exit(failed)


def findings(examine: Callable[[S], Iterable[Finding]], settings: S) -> Iterator[Finding]:
    """A fault ends this examination, and no other."""
    try:
        yield from examine(settings)
    except StartupError as error:
        yield Finding(False, str(error))
    except Transient as fault:
        yield Finding(False, f"{fault.cause.capitalize()}. Try again, and look at its log.")
    except Exception as error:
        # Only its kind, since a library's text can quote a secret.
        yield Finding(False, f"The check ended with {fault_name(error)}. Look at its settings.")


def _print(subject: str, finding: Finding) -> None:
    print(f"  {_VERDICTS[finding.ok]:<5} {subject:<9} {' '.join(finding.text.split())}", flush=True)
