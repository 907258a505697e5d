"""A script that outlives a killed supervisor just long enough to end its processes.

Each line of input lists the running process groups, as GROUP:SIGNAL. The input ends when the
supervisor does, however that happens. The arguments are files that would be stale from then on.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path


def main() -> None:
    groups: list[str] = []
    for line in sys.stdin:
        groups = line.split()
    for stale in sys.argv[1:]:
        Path(stale).unlink(missing_ok=True)
    for entry in groups:
        group, kill_signal = map(int, entry.split(":"))
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, kill_signal)
            os.killpg(group, signal.SIGCONT)


if __name__ == "__main__":
    main()
