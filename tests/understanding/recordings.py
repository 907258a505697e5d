"""Screen recordings of a made-up app, a synthetic voice and tune, and copies of videos."""

import io
import random
from fractions import Fraction
from functools import cache

import av
import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont

RATE = 22_050
SIZE = (1280, 720)
PAGES = ("Overview", "Devices", "Network", "Billing", "Members", "Reports", "Security", "Backups")
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_VOICE_REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"
_WORDS = "active paused office printer laptop invoice monthly guest admin pending camera storage"


@cache
def page(name, data=0, notice=""):
    """One layout, and so very alike. Each `data` fills the table otherwise."""
    picture = Image.new("RGB", SIZE, "#f6f7f9")
    draw, rows = ImageDraw.Draw(picture), random.Random(f"{name} {data}")
    draw.rectangle((0, 0, 220, 720), "#20293a")
    for number, each in enumerate(PAGES):
        draw.text((30, 90 + 44 * number), each, "white" if each == name else "#9aa5b8", _font(17))
    draw.text((260, 40), f"{name} settings", "#111", _font(28))
    for number in range(6):
        y = 130 + 60 * number
        draw.rectangle((260, y, 1240, y + 50), "white", "#dde")
        for x in 280, 760:
            words = " ".join(rows.sample(_WORDS.split(), rows.randint(1, 4)))
            draw.text((x, y + 15), words, "#333", _font(17))
    if notice:
        draw.text((280, 640), notice, "#b00020", _font(17))
    return picture


def notice(text):
    """Few words, which are quick to read."""
    picture = Image.new("RGB", (640, 360), "white")
    ImageDraw.Draw(picture).text((60, 150), text, "black", _font(40))
    return picture


def screen_recording(steps, sound=None, seed=0, rate=10):
    """`steps` are a picture and its seconds each. A pointer wanders over them."""
    hand, size = random.Random(seed), steps[0][0].size

    def frames():
        scale = size[0] / SIZE[0]
        x, y = 600 * scale, 300 * scale
        for picture, seconds in steps:
            goal = hand.randrange(size[0]), hand.randrange(size[1] * 5 // 6)
            for _ in range(round(seconds * rate)):
                x, y = x + (goal[0] - x) / 4, y + (goal[1] - y) / 4
                shown = picture.copy()
                pointer = [(x, y), (x, y + 17 * scale), (x + 12 * scale, y + 12 * scale)]
                ImageDraw.Draw(shown).polygon(pointer, "black")
                yield av.VideoFrame.from_image(shown)

    return video(frames(), size, rate, sound)


def tour(seed, same_way=False):
    """Five pages that all tours share, at its own pace, and unless `same_way` in its own order."""
    user = random.Random(seed)
    names = PAGES[:5] if same_way else user.sample(PAGES, 5)
    return screen_recording([(page(name), user.uniform(2, 5)) for name in names], seed=seed)


def video(frames, size, rate, sound=None, quality=23):
    saved = io.BytesIO()
    with av.open(saved, "w", "mov") as output:
        options = {"preset": "superfast", "crf": str(quality), "threads": "1"}
        stream = output.add_stream("libx264", rate, options)
        stream.width, stream.height = size
        track = None if sound is None else output.add_stream("aac", RATE, layout="mono")
        for number, frame in enumerate(frames):
            scaled = frame.reformat(*size, "yuv420p", interpolation="BICUBIC")
            scaled.pts, scaled.time_base, scaled.pict_type = number, 1 / Fraction(rate), 0
            output.mux(stream.encode(scaled))
        output.mux(stream.encode())
        if track:
            whole = av.AudioFrame.from_ndarray(sound.astype(np.float32)[None], "flt", "mono")
            whole.sample_rate, whole.pts = RATE, 0
            output.mux(track.encode(whole) + track.encode())
    return saved.getvalue()


def with_sound(sound):
    blank = av.VideoFrame.from_image(Image.new("RGB", (32, 32)))
    return video([blank] * (1 + len(sound) // RATE), (32, 32), 1, sound)


def copy(data, scale=1, quality=23, keep=(0, 1), every=1):
    """Encoded again: smaller, worse, trimmed to these shares of it, or with fewer frames."""
    with av.open(io.BytesIO(data)) as source:
        stream = source.streams.video[0]
        first, end = (share * stream.frames for share in keep)
        frames = enumerate(source.decode(stream))
        kept = (frame for n, frame in frames if first <= n < end and n % every == 0)
        size = [2 * round(side * scale / 2) for side in (stream.width, stream.height)]
        return video(kept, size, stream.average_rate / every, quality=quality)


def narration(seconds, sentences):
    """Each sentence starts at its second."""
    sound = np.zeros(seconds * RATE, np.float32)
    for start, sentence in sentences.items():
        spoken = speak(sentence)
        sound[round(start * RATE) :][: len(spoken)] = spoken
    return sound


@cache
def speak(sentence):
    from piper import SynthesisConfig

    # Without its noise the voice says it the same each time.
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0, volume=0.7)
    return np.concatenate(
        [each.audio_float_array for each in _voice().synthesize(sentence, steady)]
    )


def tune(seconds, seed=0):
    """Plucked chords under a melody, with a drum."""
    notes, beat = np.random.default_rng(seed), np.arange(RATE // 2) / RATE

    def pluck(step):
        hertz = 220 * 2 ** (step / 12)
        return sum(np.sin(2 * np.pi * n * hertz * beat) / n for n in range(1, 7)) * np.exp(
            -4 * beat
        )

    bars = [
        sum(pluck(root + step) for step in (-12, 0, 7, 12 + notes.choice([0, 2, 4, 7, 9])))
        + notes.normal(size=len(beat)) * np.exp(-40 * beat)
        for root in np.repeat(notes.choice([0, 5, 7], seconds), 2)
    ]
    return np.concatenate(bars) / 10


@cache
def _voice():
    from piper import PiperVoice

    model, _ = (
        hf_hub_download("rhasspy/piper-voices", _VOICE + ending, revision=_VOICE_REVISION)
        for ending in ("", ".json")
    )
    return PiperVoice.load(model)


@cache
def _font(size):
    return ImageFont.load_default(size)
