"""Tells copies of a picture or a video from others, even from other recordings of the same app.

A perceptual hash puts two pages of one app as close together as two copies of one page. So hashes
only serve as keys to find candidates. What decides is small grey pictures, cell by cell, and for a
video that they change at the same times.

A sketch is stored: a byte for its format, and then one picture, or records of a tick and a picture.
"""

from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from approval_svc.decoding.footage import Footage

_STILL, _MOVING = b"\1", b"\2"
_STILL_SIDE, _SIDE = 64, 32
_RECORD = np.dtype([("tick", "<i4"), ("cells", "u1", _SIDE**2)])

_TICKS_PER_SECOND = 30
_MOST_TICKS = 600 * _TICKS_PER_SECOND
_SAMPLES, _LEAST_SAMPLES = 64, 8
# A copy at another frame rate shows a picture a little earlier or later.
_JITTER_TICKS = 3
_SHIFTS_TRIED = 3
_AGREEING_SHARE = 0.95
# Recordings of a screen that hardly changes differ only in their sound.
_LEAST_PICTURES = 3
# In grey levels: what compression does to a cell, and the least contrast of a picture.
_NOISE, _BLANK = 6, 2
# Scaling moves an edge a little, which changes its cell by this share of the contrast around it.
_EDGE_NOISE = 0.1

_KEYED_SAMPLES, _SOUGHT_FRAMES = 24, 1500


def make(footage: Footage) -> tuple[bytes, list[int], bytes, list[int]]:
    """As `tasks.Sketched`."""
    pictures = footage.pictures()
    first = next(pictures)
    if first.end == first.start and not footage.is_video:
        cells = np.asarray(first.grey((_STILL_SIDE, _STILL_SIDE)))
        sketch, keys = _STILL + cells.tobytes(), _keys([cells], _STILL, bands=8)
        return sketch, keys, sketch, keys
    every = bytearray()
    for shown in chain([first], pictures):
        if (count := min(shown.ticks(_TICKS_PER_SECOND).stop, _MOST_TICKS) - _ticks(every)) > 0:
            every += shown.grey((_SIDE, _SIDE)).tobytes() * count
        if _ticks(every) == _MOST_TICKS:
            break
    frames = np.frombuffer(every, np.uint8).reshape(-1, _SIDE**2)
    ticks = _spread(np.arange(len(frames)), _SAMPLES)
    samples = np.array([(tick, frames[tick]) for tick in ticks], _RECORD)
    keys = _keys(_spread(_distinct(samples["cells"]), _KEYED_SAMPLES), _MOVING, bands=4)
    sought = _keys(_spread(_distinct(frames, 2), _SOUGHT_FRAMES), _MOVING, bands=4)
    return _MOVING + samples.tobytes(), keys, _MOVING + every, sought


def alike(frames: bytes, sketch: bytes) -> bool:
    if frames[:1] != sketch[:1]:
        return False
    ours = np.frombuffer(frames, np.uint8, offset=1)
    if sketch[:1] == _MOVING:
        return _same_video(ours.reshape(-1, _SIDE**2), np.frombuffer(sketch, _RECORD, offset=1))
    theirs = np.frombuffer(sketch, np.uint8, offset=1)
    return bool(ours.std() > _BLANK) and _agrees(theirs, ours[None], _STILL_SIDE)


def _same_video(frames: Any, samples: Any) -> bool:
    ticks, cells = samples["tick"], samples["cells"]
    if min(len(frames), len(samples)) < _LEAST_SAMPLES:
        return False
    for shift in _likely_shifts(frames, ticks, cells):
        overlap = np.flatnonzero((ticks + shift >= 0) & (ticks + shift < len(frames)))
        agreeing = [
            index
            for index, at in zip(overlap, ticks[overlap] + shift, strict=True)
            if _agrees(cells[index], frames[max(0, at - _JITTER_TICKS) : at + _JITTER_TICKS + 1])
        ]
        is_enough = len(agreeing) >= _AGREEING_SHARE * len(overlap)
        if is_enough and len(_distinct(cells[agreeing])) >= _LEAST_PICTURES:
            return True
    return False


def _likely_shifts(frames: Any, ticks: Any, cells: Any) -> list[int]:
    """What to add to their ticks to get ours, such that most of the shorter video overlaps."""
    ours, theirs = frames.astype(np.float32) - 128, cells.astype(np.float32) - 128
    squares = (theirs**2).sum(1)[:, None] + (ours**2).sum(1) - 2 * theirs @ ours.T
    shifts = np.arange(-ticks[-1], len(frames))
    at = ticks[:, None] + shifts
    inside = (at >= 0) & (at < len(frames))
    distances = np.sqrt(np.take_along_axis(squares.clip(0), at.clip(0, len(frames) - 1), 1))
    cost = (distances * inside).sum(0) / inside.sum(0).clip(1)
    shared = np.minimum(ticks[-1] + shifts, len(frames)) - np.maximum(shifts, 0)
    cost[(inside.sum(0) < _LEAST_SAMPLES) | (shared < 0.7 * min(ticks[-1], len(frames)))] = np.inf
    best: list[int] = []
    while len(best) < _SHIFTS_TRIED and np.isfinite(cost.min()):
        best.append(int(shifts[cost.argmin()]))
        cost[np.abs(shifts - best[-1]) <= _JITTER_TICKS] = np.inf
    return best


def _agrees(picture: Any, around: Any, side: int = _SIDE) -> bool:
    """Whether each of its cells is as bright as in one of these frames, or in between."""
    cells = picture.astype(np.float32)
    low, high = (each.astype(np.float32) for each in (around.min(0), around.max(0)))
    slopes = np.gradient(cells.reshape(side, side))
    allowed = _NOISE + _EDGE_NOISE * np.hypot(*slopes).ravel()
    return bool((np.maximum(low - cells, cells - high) <= allowed).all())


def _distinct(frames: Any, change: int = 3 * _NOISE) -> list[Any]:
    """Without those that are blank, or hardly differ from the one before."""
    kept: list[Any] = []
    for frame in frames:
        is_new = not kept or np.abs(frame.astype(np.int16) - kept[-1]).max() > change
        if is_new and frame.std() > _BLANK:
            kept.append(frame)
    return kept


def _keys(pictures: Any, kind: bytes, bands: int) -> list[int]:
    """Parts of each picture's cosine hash. A copy has some of them without a wrong bit."""
    keys = set()
    for picture in pictures:
        side = int(picture.size**0.5)
        basis, lowest_first = _cosines(side)
        waves = (basis @ picture.reshape(side, side) @ basis.T).ravel()[lowest_first]
        parts = np.packbits(waves[1 : 1 + 32 * bands] > 0).view("<u4")
        keys |= {kind[0] << 40 | band << 32 | int(part) for band, part in enumerate(parts)}
    return sorted(keys)


@cache
def _cosines(side: int) -> tuple[Any, Any]:
    frequencies = np.arange(17)
    basis = np.cos(np.pi / side * np.outer(frequencies, np.arange(side) + 0.5))
    return basis, np.add.outer(frequencies, frequencies).ravel().argsort(kind="stable")


def _spread(items: Any, most: int) -> list[Any]:
    count = min(most, len(items))
    return [items[(2 * number + 1) * len(items) // (2 * count)] for number in range(count)]


def _ticks(frames: bytearray) -> int:
    return len(frames) // _SIDE**2
