"""python -m tests.drills.chaos [--seed N] [--short]"""

import argparse
import logging
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.drills.chaos.drill import FULL, SHORT, run_drill


def main():
    parser = argparse.ArgumentParser("python -m tests.drills.chaos")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="the size that the test suite runs")
    arguments = parser.parse_args()
    # The supervisor would warn of every server that the drill kills.
    logging.basicConfig(level=logging.ERROR)
    say = partial(print, flush=True)
    folder = Path(tempfile.mkdtemp(prefix="waybill-drill-"))
    say(f"Data and logs are in {folder}, and stay there unless the drill passes.")
    result = run_drill(arguments.seed, SHORT if arguments.short else FULL, folder, say)
    say(f"\n{result}")
    if not result.passed:
        sys.exit(1)
    shutil.rmtree(folder)


main()
