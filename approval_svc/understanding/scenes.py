"""Chooses the few pictures of a video that are worth reading: those that show something new."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from approval_svc.decoding.footage import Shown

_LOOKS_PER_SECOND = 2
_GRID = (192, 108)
# A cell has changed by this many grey levels. A pointer that moves changes fewer cells than a
# scene needs, and a short line of text more.
_CHANGE, _CELLS = 20, 24
# What stays this long was meant to be read.
_LONG_ENOUGH_SECONDS = 3


@dataclass(eq=False)
class Scene:
    start: float
    cells: Any
    # Its last picture, which an encoder has had time to sharpen.
    last: Shown
    # How many cells differ from the most similar scene before it.
    novelty: float = math.inf

    @property
    def worth(self) -> float:
        seconds = min(self.last.end - self.start, _LONG_ENOUGH_SECONDS)
        return math.log(min(self.novelty, self.cells.size)) * seconds


def choose(pictures: Iterable[Shown], most: int) -> list[Scene]:
    """In order, and each at its first appearance. No more than `most` + 1 pictures are held."""
    kept: list[Scene] = []
    current: Scene | None = None
    for shown in pictures:
        if current and not shown.ticks(_LOOKS_PER_SECOND):
            continue
        cells = np.asarray(shown.grey(_GRID), np.int16)
        if current and _changed(current.cells, cells) < _CELLS:
            current.last = shown
            continue
        if current:
            _offer(kept, current, most)
        current = Scene(shown.start, cells, shown)
    if current:
        _offer(kept, current, most)
    return kept


def _offer(kept: list[Scene], scene: Scene, most: int) -> None:
    for other in kept:
        if (changed := _changed(other.cells, scene.cells)) < _CELLS:
            return
        scene.novelty = min(scene.novelty, changed)
    kept.append(scene)
    if len(kept) > most:
        kept.remove(min(kept, key=lambda each: each.worth * _spacing(each, kept)))


def _spacing(scene: Scene, kept: list[Scene]) -> float:
    """Where all are worth the same, as in camera footage, this spreads them over the video."""
    nearest = min(abs(scene.start - other.start) for other in kept if other is not scene)
    return math.log(math.e + nearest)


def _changed(one: Any, other: Any) -> int:
    return int(np.count_nonzero(np.abs(one - other) > _CHANGE))
