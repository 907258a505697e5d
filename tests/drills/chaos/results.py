"""What a run found, and its summary, which can be added to those of other runs."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from tests.drills.chaos.evidence import Evidence

_VIOLATIONS_SHOWN = 5


class Summary(NamedTuple):
    seeds: list
    posts: int
    uploads: int
    faults: int
    violations: int
    seconds: int
    processor_seconds: int
    faults_by_kind: Counter

    @classmethod
    def total(cls, summaries):
        return cls(*(sum(rest, first) for first, *rest in zip(*summaries, strict=True)))

    def __str__(self):
        return json.dumps(self._asdict())


@dataclass
class Result:
    summary: Summary
    counts: dict[str, dict[str, int]]
    violations: dict[str, list[str]]
    evidence: Evidence

    @property
    def passed(self):
        return not any(self.violations.values())

    def __str__(self):
        lines = []
        for heading, counts in self.counts.items():
            lines += [heading, *(f"{n:>9,}  {name}" for name, n in sorted(counts.items())), ""]
        for promise, violations in self.violations.items():
            lines.append(f"{f'{len(violations):,} BROKEN' if violations else 'held':>9}  {promise}")
            lines += [f"{'':11}- {violation}" for violation in violations[:_VIOLATIONS_SHOWN]]
        return "\n".join([*lines, "", str(self.summary)])
