"""Speech as cues, by Whisper. It hears only what a voice detector passes, or it would invent."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

import numpy as np
from faster_whisper import WhisperModel

from approval_svc.decoding.footage import Footage
from approval_svc.domain.passages import MAX_LENGTH, Passage
from approval_svc.settings import ModelSettings
from approval_svc.understanding import whisper_files

RATE = 16_000
# Memory depends on this, and not on the recording. A piece ends at a quiet moment near its end.
PIECE_SECONDS, _SEARCHED_SECONDS, _QUIET_SAMPLES = 120, 15, RATE // 4
# Two lines of a caption. A match's moment is estimated within its cue, which is thus kept short.
_CUE_CHARACTERS, _CUE_SECONDS, _PAUSE_SECONDS = 84, 5, 0.7
_SENTENCE_ENDS = tuple(".?!\u3002\uff1f\uff01")
# Whisper's own signs of a guess, and of a loop.
_LEAST_LOG_PROBABILITY, _MOST_COMPRESSIBLE = -1.0, 2.4


class Listener:
    def __init__(self, settings: ModelSettings) -> None:
        folder = whisper_files.converted(settings.speech_model, settings.models_dir.expanduser())
        self._model = WhisperModel(
            str(folder), "cpu", compute_type="int8", cpu_threads=settings.understand_threads
        )

    def transcribe(self, footage: Footage) -> tuple[str, list[Passage]]:
        language, cues = "", []
        for start, samples in _pieces(footage):
            if not samples.any():
                continue
            segments, heard = self._model.transcribe(
                samples,
                language or None,
                vad_filter=True,
                vad_parameters={"min_silence_duration_ms": 700},
                word_timestamps=True,
                # Otherwise one mistake is carried on, and can repeat for minutes.
                condition_on_previous_text=False,
                temperature=(0, 0.4),
            )
            words = (word for each in segments if _is_trusted(each) for word in each.words)
            cues += [_cue(start, group) for group in _grouped(words)]
            language = heard.language if cues else ""
        return language, sorted((cue for cue in cues if cue.text), key=lambda cue: cue[:1])


def _is_trusted(segment: Any) -> bool:
    is_likely = segment.avg_logprob > _LEAST_LOG_PROBABILITY
    return bool(is_likely and segment.compression_ratio < _MOST_COMPRESSIBLE)


def _pieces(footage: Footage) -> Iterator[tuple[float, Any]]:
    """Each with the second at which it starts."""
    start, count = 0.0, 0
    held: list[Any] = []
    for second, frame in footage.sound(RATE):
        if not count or abs(second - start - count / RATE) > 0.5:
            # The sound begins, or goes on after a gap.
            yield from [(start, np.concatenate(held))] if count else []
            start, count, held = second, 0, []
        held.append(np.nan_to_num(frame.to_ndarray()[0]))
        count += frame.samples
        if count >= PIECE_SECONDS * RATE:
            samples = np.concatenate(held)
            cut = _quietest(samples)
            yield start, samples[:cut]
            start, count, held = start + cut / RATE, count - cut, [samples[cut:]]
    yield from [(start, np.concatenate(held))] if count else []


def _quietest(samples: Any) -> int:
    ending = samples[-_SEARCHED_SECONDS * RATE :]
    step = int(np.square(ending).reshape(-1, _QUIET_SAMPLES).sum(axis=1).argmin())
    return len(samples) - len(ending) + step * _QUIET_SAMPLES + _QUIET_SAMPLES // 2


def _grouped(words: Iterable[Any]) -> Iterator[list[Any]]:
    group: list[Any] = []
    for word in words:
        if group and _starts_a_cue(word, group):
            yield group
            group = []
        group.append(word)
    yield from [group] if group else []


def _starts_a_cue(word: Any, group: list[Any]) -> bool:
    # Whisper gives "Wi-Fi" and "2.4" in parts, of which only the first starts with a space.
    if word.word[:1].isascii() and not word.word.startswith(" "):
        return False
    return bool(
        group[-1].word.endswith(_SENTENCE_ENDS)
        or word.start - group[-1].end > _PAUSE_SECONDS
        or word.end - group[0].start > _CUE_SECONDS
        or sum(len(each.word) for each in (*group, word)) > _CUE_CHARACTERS
    )


def _cue(piece_start: float, words: list[Any]) -> Passage:
    start = max(0, round(1000 * (piece_start + words[0].start)))
    end = max(start + 100, round(1000 * (piece_start + words[-1].end)))
    text = " ".join("".join(each.word for each in words).replace("\0", "").split())
    return Passage(timedelta(milliseconds=start), timedelta(milliseconds=end), text[:MAX_LENGTH])
