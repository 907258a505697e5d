"""Draws how far each result is from its target: `python -m tests.benchmarks.plot PNG JSON...`."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from tests.benchmarks.measure import Comparison

MET, MISSED = "#1b7f5c", "#c4412b"


def draw(comparisons, target):
    figure = Figure(figsize=(10, 1 + 0.24 * len(comparisons)), layout="constrained")
    axes = figure.subplots()
    for row, comparison in enumerate(comparisons):
        colour = MET if comparison.met else MISSED
        margins = [comparison.margin(ratio) for ratio in comparison.ratios]
        axes.hlines(row, min(margins), max(margins), colour, alpha=0.5)
        axes.plot(comparison.margin(comparison.ratio), row, "o", color=colour)
    labels = [f"{each.work} / {each.baseline}" for each in comparisons]
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    axes.set_ylim(len(labels), -1)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Times better than the target: median and range")
    axes.grid(alpha=0.2)
    figure.savefig(target, dpi=100)


if __name__ == "__main__":
    target, *reports = map(Path, sys.argv[1:])
    results = [result for path in reports for result in json.loads(path.read_bytes())["results"]]
    fields = Comparison.__dataclass_fields__
    draw([Comparison(**{name: each[name] for name in fields}) for each in results], target)
