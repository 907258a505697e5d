"""What every benchmark reports: Waybill beside a baseline, measured in turns within one run."""

import statistics
from dataclasses import dataclass
from functools import partial

RELEASE = "release 0.1"


@dataclass(frozen=True)
class Options:
    rounds: int
    # Tiny inputs, to check that a benchmark runs. Its figures mean nothing.
    smoke: bool


@dataclass(frozen=True)
class Comparison:
    """The ratio is always ours over theirs, in `unit`. It has a floor or a ceiling."""

    work: str
    baseline: str
    unit: str
    ours: list[float]
    theirs: list[float]
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratios(self):
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    @property
    def ratio(self):
        return statistics.median(self.ratios)

    @property
    def target(self):
        return f"≥ {self.at_least:g}" if self.at_least else f"≤ {self.at_most:g}"

    def margin(self, ratio):
        """How many times better than the target a ratio is."""
        return ratio / self.at_least if self.at_least else self.at_most / ratio

    @property
    def met(self):
        return self.margin(self.ratio) >= 1


def interleave(rounds, **contenders):
    """Each contender's results, one a round. The order rotates, so that none always goes first."""
    names = list(contenders)
    results = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(contenders[name]())
    return results


def in_turns(rounds, sides, measure, *arguments):
    """`measure` on each of the sides, after one run that warms it up."""
    contenders = {name: partial(measure, side, *arguments) for name, side in sides.items()}
    interleave(1, **contenders)
    return interleave(rounds, **contenders)
