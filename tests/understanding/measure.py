"""`make measure-understanding`: the figures of docs/understanding.md.

Real speech comes from --speech, real music from --music, and real photos from WAYBILL_SAMPLE_MEDIA.
"""

import argparse
import io
import os
import random
import re
from collections import Counter
from pathlib import Path

import av
import numpy as np
import psutil
from PIL import Image, ImageOps

from approval_svc.decoding import Decoder
from approval_svc.domain.limits import Limits
from approval_svc.settings import ModelSettings
from approval_svc.understanding import sketches, tasks
from tests.support.make_media import photo
from tests.understanding import TEXT_MODEL, recordings
from tests.understanding.recordings import PAGES, RATE, copy, page
from tests.unit.approval.decoding.range_server import RangeServer

SCRIPT = """
    Welcome to this short guide to the office network. First, open the settings and choose the tab
    for devices. If the printer does not appear in the list, unplug it and wait for a minute. To
    reset the password, hold the small button on the back until the light turns green. Guests use a
    separate network, which you can switch off at night. Your invoice is sent on the first day of
    each month. Only an administrator can remove a member from the team. Before you install an
    update, make sure that the last backup has finished. When the camera shows a black picture,
    check the cable and try again. Please contact support if none of these steps has helped.
"""


class Bench:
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


def speech(bench, arguments):
    bench.hear(np.zeros(RATE))
    samples = {"synthetic voice": (SCRIPT, recordings.speak(" ".join(SCRIPT.split())))}
    for listing in arguments.speech:
        pairs = re.findall(r"<s>(.*)</s> \((.*)\)", listing.read_text("utf-8"))
        sounds = [_sound(listing.with_name(f"{name}.wav")) for _, name in pairs]
        paused = [part for sound in sounds for part in (sound, np.zeros(RATE))]
        samples[listing.parent.name] = " ".join(text for text, _ in pairs), np.concatenate(paused)
    for name, (text, sound) in samples.items():
        said, heard = _words(text), _words(bench.hear(sound))
        minutes = len(sound) / RATE / 60
        yield f"{name}: {_edits(said, heard)} errors in {len(said)} words, {minutes:.2f} minutes"
        yield f"  {bench.seconds / minutes:.1f} CPU seconds a minute; heard: {' '.join(heard)}"
    for file in arguments.music:
        yield f"{file.name}, up to 3 minutes: {bench.hear(_sound(file)[: 180 * RATE])!r}"
    for minutes in 5, 60:
        sound = np.zeros(minutes * 60 * RATE, np.float32)
        sentence = recordings.speak("Hold the small button until the light turns green.")
        for start in range(0, minutes, 5):
            sound[start * 60 * RATE :][: len(sentence)] = sentence
        bench.hear(sound)
        yield f"peak memory after {minutes} minutes of sound: {bench.megabytes} MB"


def text(bench, _):
    bench.run(tasks.read_text, photo(), bench.models)
    codes = [f"E{random.Random(number).randrange(10_000):04}" for number in range(8)]
    steps = [
        step
        for name, code in zip(PAGES, codes, strict=True)
        for step in ((page(name), 4.7), (page(name, notice=f"Error {code}: not saved"), 2.8))
    ]
    recording = recordings.screen_recording(steps)
    lines = bench.run(tasks.read_text, recording, bench.models)
    on_time = [
        any(code in line.text and abs(line.offset.total_seconds() - at) <= 2 for line in lines)
        for code, at in zip(codes, np.arange(4.7, 60, 7.5), strict=True)
    ]
    yield f"error codes read within 2 s of their moment: {sum(on_time)} of {len(codes)}"
    yield f"a minute with 16 screens: {bench.seconds:.1f} CPU seconds, {bench.megabytes} MB"
    bench.run(tasks.sketch, recording)
    yield f"its sketch: {bench.seconds:.1f} CPU seconds"


def duplicates(bench, _):
    real = _real_photos()
    screenshots = [page(name, data) for name in PAGES for data in range(4)]
    for kind, originals, copies in (
        ("screen recordings", [recordings.tour(n, n % 2) for n in range(16)], _video_copies),
        ("pans over photos", [_pan(each) for each in real[:8]], _video_copies),
        ("screenshots", [photo(format="PNG", picture=each) for each in screenshots], _photo_copies),
        ("photos", [photo(picture=each, quality=95) for each in real], _photo_copies),
    ):
        made = [bench.run(tasks.sketch, each) for each in originals]
        hits, tries = Counter(), Counter()
        for original, own in zip(originals, made, strict=True):
            others = [each for each in made if each is not own]
            hits["false"] += sum(_is_hint(own, other) for other in others)
            tries["false"] += len(others)
            for how, data in copies(original).items():
                new = bench.run(tasks.sketch, data)
                hits[how] += _is_hint(new, own) + _is_hint(own, new)
                hits["false"] += sum(_is_hint(new, other) for other in others)
                tries.update({how: 2, "false": len(others)})
        yield f"{kind}: " + ", ".join(f"{how} {hits[how]}/{tries[how]}" for how in tries)


def _is_hint(new, stored):
    return bool({*new.keys_to_seek} & {*stored.keys}) and sketches.alike(new.frames, stored.sketch)


def _video_copies(data):
    return {
        "re-encoded": copy(data, quality=32, every=2),
        "resized": copy(data, scale=0.5, quality=26),
        "trimmed": copy(data, scale=0.75, keep=(0.17, 0.86)),
    }


def _photo_copies(data):
    picture = Image.open(io.BytesIO(data))
    return {
        "re-encoded": photo(picture=picture, quality=40),
        "resized": photo(format="WEBP", picture=ImageOps.scale(picture, 0.37), quality=75),
    }


def _real_photos():
    """One of each subject: some of the samples are one photo in several orientations."""
    photo()  # Registers HEIF.
    files = sorted(Path(os.environ["WAYBILL_SAMPLE_MEDIA"]).glob("[hj]*"))
    files = [each for each in files if not re.search("orientation_[^0]", each.name)]
    return [ImageOps.contain(Image.open(each).convert("RGB"), (1600, 1600)) for each in files]


def _pan(picture):
    wide = ImageOps.fit(picture, (1200, 700))
    corners = ((2 * n, 150 + 100 * np.sin(n / 40)) for n in range(240))
    frames = (wide.crop((x, int(y), x + 640, int(y) + 360)) for x, y in corners)
    return recordings.video(map(av.VideoFrame.from_image, frames), (640, 360), 30)


def _sound(file):
    with av.open(file) as source:
        resampler = av.AudioResampler("flt", "mono", RATE)
        frames = (each for frame in source.decode(audio=0) for each in resampler.resample(frame))
        return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def _words(text):
    return re.findall(r"[a-z0-9']+", text.lower())


def _edits(said, heard):
    row = list(range(len(heard) + 1))
    for word in said:
        above, row = row, [row[0] + 1]
        for index, other in enumerate(heard):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return row[-1]


def main():
    parts = {part.__name__: part for part in (speech, text, duplicates)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--speech", nargs="*", type=Path, default=[], help="Sphinx transcriptions beside their WAVs"
    )
    parser.add_argument("--music", nargs="*", type=Path, default=[], help="files without singing")
    arguments = parser.parse_args()
    for name in arguments.only:
        with RangeServer() as store, Decoder(Limits()) as decoder:
            for line in parts[name](Bench(store, decoder), arguments):
                print(line, flush=True)


if __name__ == "__main__":
    main()
