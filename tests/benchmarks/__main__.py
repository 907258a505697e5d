"""`make bench`. Each `bench_*.py` here has `run(options)`, which yields `Comparison`s."""

import argparse
import importlib
import json
import os
import platform
import statistics
from dataclasses import asdict
from pathlib import Path

import psutil

from tests.benchmarks.measure import Options

NAMES = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))


def row(comparison):
    ours, theirs = (statistics.median(each) for each in (comparison.ours, comparison.theirs))
    ratios, unit = comparison.ratios, comparison.unit
    cells = [
        comparison.work,
        f"{ours:.4g} {unit}",
        comparison.baseline,
        f"{theirs:.4g} {unit}",
        f"{comparison.ratio:.3g} ({min(ratios):.3g} to {max(ratios):.3g})",
        f"{comparison.target}, {'met' if comparison.met else '**missed**'}",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--smoke", action="store_true", help="tiny inputs, to check that it runs")
    parser.add_argument("--json", type=Path, help="also write every round's figures here")
    arguments = parser.parse_args()
    options = Options(arguments.rounds, arguments.smoke)
    machine = {
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "architecture": platform.machine(),
        "python": platform.python_version(),
    }
    print(machine)
    print(
        "| Work | Waybill | Baseline | Its figure | Ratio (range) | Target |\n" + "|---" * 6 + "|"
    )
    results = []
    for name in arguments.only:
        for comparison in importlib.import_module(f"tests.benchmarks.bench_{name}").run(options):
            print(row(comparison), flush=True)
            results.append(asdict(comparison) | {"ratio": comparison.ratio, "met": comparison.met})
            if arguments.json:
                report = {"machine": machine, "options": asdict(options), "results": results}
                arguments.json.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
