"""A capped child process with the models, and files for it to read."""

import os
import re
from contextlib import contextmanager
from pathlib import Path

import psutil

from approval_svc.decoding import Decoder, child
from approval_svc.domain.limits import Limits
from approval_svc.settings import ModelSettings
from approval_svc.understanding import scenes, sketches, tasks
from tests.understanding import TEXT_MODEL, recordings
from tests.unit.approval.decoding.range_server import RangeServer


class Child:
    """Runs tasks as a worker does, and keeps the child's processor time and peak memory."""

    def __init__(self, store, decoder):
        self._store, self._decoder = store, decoder
        self.models = ModelSettings(text_model=TEXT_MODEL)
        self.seconds = self.megabytes = 0

    def run(self, task, data, *arguments):
        served = self._store.add(data)
        child = psutil.Process(self._decoder.run(os.getpid, 60))
        before = sum(child.cpu_times()[:2])
        result = self._decoder.run(task, 3600, served.source, *arguments)
        self.seconds = sum(child.cpu_times()[:2]) - before
        status = Path(f"/proc/{child.pid}/status").read_text()
        self.megabytes = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024
        served.data = b""
        return result

    def hear(self, sound):
        _, cues = self.run(tasks.transcribe, recordings.with_sound(sound), self.models)
        return " ".join(cue.text for cue in cues)


def is_hint(new, stored):
    return bool({*new.keys_to_seek} & {*stored.keys}) and sketches.alike(new.frames, stored.sketch)


def survey(source):
    """In the child: the sizes of the pictures to read, and when the picture and the sound end."""
    with child.footage(source) as footage:
        sizes = [each.last.picture().size for each in scenes.choose(footage.pictures(), 2)]
        if not footage.is_video:
            return sizes, 0, 0
        sound = max((second for second, _ in footage.sound(16_000)), default=0)
        return sizes, max(each.end for each in footage.pictures()), sound


@contextmanager
def running_child():
    with RangeServer() as store, Decoder(Limits()) as decoder:
        yield Child(store, decoder)
