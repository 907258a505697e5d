"""`make measure-understanding`: the figures of docs/understanding.md.

Real speech and music come from these Debian packages, installed or unpacked under --root:
pocketsphinx-testdata, asterisk-core-sounds-en, asterisk-core-sounds-en-g722 and
asterisk-moh-opsound-wav. Real photos come from WAYBILL_SAMPLE_MEDIA.
"""

import argparse
import gzip
import io
import os
import random
import re
from collections import Counter
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from approval_svc.understanding import tasks
from tests.support.make_media import photo
from tests.understanding import recordings
from tests.understanding.child import is_hint, running_child
from tests.understanding.recordings import PAGES, RATE, copy, page

SCRIPT = """
    Welcome to this short guide to the office network. First, open the settings and choose the tab
    for devices. If the printer does not appear in the list, unplug it and wait for a minute. To
    reset the password, hold the small button on the back until the light turns green. Guests use a
    separate network, which you can switch off at night. Your invoice is sent on the first day of
    each month. Only an administrator can remove a member from the team. Before you install an
    update, make sure that the last backup has finished. When the camera shows a black picture,
    check the cable and try again. Please contact support if none of these steps has helped.
"""
_DIGITS = "zero one two three four five six seven eight nine"


def speech(child, arguments):
    child.hear(recordings.speak("Ready."))
    share = arguments.root / "usr/share"
    samples = {
        "synthetic voice": (SCRIPT, recordings.speak(" ".join(SCRIPT.split()))),
        "audiobook": _joined(_audiobook(share)),
        "telephone prompts": _joined(_prompts(share)),
    }
    for name, (text, sound) in samples.items():
        said, heard = _words(text), _words(child.hear(sound))
        minutes = len(sound) / RATE / 60
        yield f"{name}: {_edits(said, heard)} errors in {len(said)} words, {minutes:.2f} minutes"
        yield f"  {child.seconds / minutes:.1f} CPU seconds a minute; heard: {' '.join(heard)}"
    for file in sorted(share.glob("asterisk/moh/*.wav")):
        yield f"{file.name}, its first minute: {child.hear(_sound(file)[: 60 * RATE])!r}"


def memory(child, _):
    for minutes in 5, 30:
        sound = np.zeros(minutes * 60 * RATE, np.float32)
        sentence = recordings.speak("Hold the small button until the light turns green.")
        for start in range(0, minutes, 5):
            sound[start * 60 * RATE :][: len(sentence)] = sentence
        child.hear(sound)
        yield f"peak memory after {minutes} minutes of sound: {child.megabytes} MB"


def _audiobook(share):
    listing = share / "pocketsphinx/test/data/librivox/transcription"
    pairs = re.findall(r"<s>(.*)</s> \((.*)\)", listing.read_text("utf-8"))
    return [(text, listing.with_name(f"{name}.wav")) for text, name in pairs]


def _prompts(share):
    """Forty of those that are a sentence or two, with no remark, abbreviation or long number."""
    packed = share / "doc/asterisk-core-sounds-en/core-sounds-en.txt.gz"
    pairs = re.findall(r"^([\w/-]+): (.*)", gzip.decompress(packed.read_bytes()).decode(), re.M)
    plain = [
        (text, share / f"asterisk/sounds/en_US_f_Allison/{name}.g722")
        for name, text in pairs
        if 10 <= len(text.split()) <= 30 and not re.search(r"[][()<>*#]|\d\d|[A-Z]{2}", text)
    ]
    return random.Random(1).sample(plain, 40)


def _joined(pairs):
    paused = [part for _, file in pairs for part in (_sound(file), np.zeros(RATE))]
    return " ".join(text for text, _ in pairs), np.concatenate(paused)


def text(child, _):
    child.run(tasks.read_text, photo(), child.models)
    codes = [f"E{random.Random(number).randrange(10_000):04}" for number in range(8)]
    steps = [
        step
        for name, code in zip(PAGES, codes, strict=True)
        for step in ((page(name), 4.7), (page(name, notice=f"Error {code}: not saved"), 2.8))
    ]
    recording = recordings.screen_recording(steps)
    lines = child.run(tasks.read_text, recording, child.models)
    on_time = [
        any(code in line.text and abs(line.offset.total_seconds() - at) <= 2 for line in lines)
        for code, at in zip(codes, np.arange(4.7, 60, 7.5), strict=True)
    ]
    yield f"error codes read within 2 s of their moment: {sum(on_time)} of {len(codes)}"
    yield f"a minute with 16 screens: {child.seconds:.1f} CPU seconds, {child.megabytes} MB"
    child.run(tasks.sketch, recording)
    yield f"its sketch: {child.seconds:.1f} CPU seconds"


def videos(child, _):
    tours = [recordings.tour(seed, same_way=seed % 2) for seed in range(10)]
    yield "screen recordings: " + _duplicates(child, tours, _video_copies)
    pans = [_pan(each) for each in _real_photos()[:4]]
    yield "pans over photos: " + _duplicates(child, pans, _video_copies)


def stills(child, _):
    pages = [photo(format="PNG", picture=page(name, data)) for name in PAGES for data in range(4)]
    yield "screenshots: " + _duplicates(child, pages, _photo_copies)
    twins = [photo(picture=page("Billing", notice=f"Error E401{n}"), quality=95) for n in range(4)]
    yield "screenshots that differ in one digit: " + _duplicates(child, twins, lambda _: {})
    photos = [photo(picture=each, quality=95) for each in _real_photos()]
    yield "photos: " + _duplicates(child, photos, _photo_copies)


def _duplicates(child, originals, copies):
    """A copy is tried both ways round, since either may be uploaded first."""
    made = [child.run(tasks.sketch, each) for each in originals]
    hits, tries = Counter(), Counter()
    for original, own in zip(originals, made, strict=True):
        others = [each for each in made if each is not own]
        hits["false"] += sum(is_hint(own, other) for other in others)
        tries["false"] += len(others)
        for how, data in copies(original).items():
            new = child.run(tasks.sketch, data)
            hits[how] += is_hint(new, own) + is_hint(own, new)
            hits["false"] += sum(is_hint(new, other) for other in others)
            tries.update({how: 2, "false": len(others)})
    return ", ".join(f"{how} {hits[how]}/{tries[how]}" for how in tries)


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
    """Case and punctuation are no errors, nor is a digit for its word."""
    digits = dict(zip("0123456789", _DIGITS.split(), strict=True))
    return [digits.get(word, word) for word in re.findall(r"[a-z0-9']+", text.lower())]


def _edits(said, heard):
    row = list(range(len(heard) + 1))
    for word in said:
        above, row = row, [row[0] + 1]
        for index, other in enumerate(heard):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return row[-1]


def main():
    parts = {part.__name__: part for part in (speech, memory, text, videos, stills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--root", type=Path, default=Path("/"))
    arguments = parser.parse_args()
    for name in arguments.only:
        with running_child() as child:
            for line in parts[name](child, arguments):
                print(line, flush=True)


if __name__ == "__main__":
    main()
