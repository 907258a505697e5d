"""python -m tests.drills.chaos [--seed N ...] [--short] [--posts N] [--faults N]"""

import argparse
import logging
import pickle
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.drills.chaos.drill import FULL, SHORT, run_drill
from tests.drills.chaos.results import Summary

say = partial(print, flush=True)


def run(seed, size):
    folder = Path(tempfile.mkdtemp(prefix="waybill-drill-"))
    say(f"Data and logs are in {folder}, and stay there unless the drill passes.")
    result = run_drill(seed, size, folder, say)
    say(f"\n{result}")
    if result.passed:
        shutil.rmtree(folder)
    else:
        (folder / "evidence.pickle").write_bytes(pickle.dumps(result.evidence))
    return result.summary


def main():
    parser = argparse.ArgumentParser("python -m tests.drills.chaos")
    parser.add_argument("--seed", type=int, nargs="+", default=[1], help="one run for each")
    parser.add_argument("--short", action="store_true", help="the size that the test suite runs")
    for name in FULL._fields:
        parser.add_argument(f"--{name}", type=int, help="the least that a run has")
    arguments = parser.parse_args()
    given = {name: n for name in FULL._fields if (n := getattr(arguments, name)) is not None}
    size = (SHORT if arguments.short else FULL)._replace(**given)
    # The supervisor would warn of every server that the drill kills.
    logging.basicConfig(level=logging.ERROR)
    total = Summary.total([run(seed, size) for seed in arguments.seed])
    if len(arguments.seed) > 1:
        say(f"\nIn all:\n{total}")
    sys.exit(bool(total.violations))


main()
