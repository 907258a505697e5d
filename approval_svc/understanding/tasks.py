"""What a child process can be asked to do. Each model is loaded once, on first need."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from uuid import UUID

from approval_svc.decoding import Source, child
from approval_svc.domain.passages import Passage
from approval_svc.settings import ModelSettings

if TYPE_CHECKING:
    from approval_svc.understanding.reading import Reader
    from approval_svc.understanding.speech import Listener

T = TypeVar("T")

_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # The models get their threads by argument. These would start one for each core.
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


class Unavailable(Exception):
    """A library or a model is missing. The message says which, and holds nothing of any file."""


class Sketched(NamedTuple):
    # These two are stored.
    sketch: bytes
    keys: list[int]
    # Every frame, and keys from many, since a copy's sketch may hold any of them.
    frames: bytes
    keys_to_seek: list[int]


def nicely(niceness: int, task: Callable[..., T], *arguments: object) -> T:
    # Before any library starts a thread, since Linux gives each its own priority.
    os.nice(max(0, niceness - os.nice(0)))
    return task(*arguments)


def transcribe(source: Source, settings: ModelSettings) -> tuple[str, list[Passage]]:
    """The language, and the cues."""
    listener = _listener(settings)
    with child.footage(source) as footage:
        return listener.transcribe(footage)


def read_text(source: Source, settings: ModelSettings) -> list[Passage]:
    reader = _reader(settings)
    with child.footage(source) as footage:
        return reader.read(footage)


def sketch(source: Source) -> Sketched:
    with _loading():
        from approval_svc.understanding import sketches
    with child.footage(source) as footage:
        return Sketched(*sketches.make(footage))


def compare(frames: bytes, others: Mapping[UUID, bytes]) -> list[UUID]:
    """Those whose sketch shows the same as these frames."""
    with _loading():
        from approval_svc.understanding import sketches
    return [media_id for media_id, other in others.items() if sketches.alike(frames, other)]


def load_models(settings: ModelSettings) -> None:
    _listener(settings)
    _reader(settings)


@cache
def _listener(settings: ModelSettings) -> "Listener":
    with _loading("the speech model (WAYBILL_SPEECH_MODEL)"):
        from approval_svc.understanding.speech import Listener

        return Listener(settings)


@cache
def _reader(settings: ModelSettings) -> "Reader":
    with _loading("the text model (WAYBILL_TEXT_MODEL)"):
        from approval_svc.understanding.reading import Reader

        return Reader(settings)


@contextmanager
def _loading(what: str = "a library") -> Iterator[None]:
    os.environ.update(_ENVIRONMENT)
    try:
        yield
    except ModuleNotFoundError as error:
        cause = f"this worker lacks the extra waybill-grpc[understand] (no module {error.name})"
        raise Unavailable(cause) from None
    except Exception as error:
        detail = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        raise Unavailable(f"{what} cannot be loaded: {detail}") from None
