"""Which sound tracks a playback mixes."""

import pytest
from av.stream import Disposition

from tests.support.make_media import Sound, clip
from tests.unit.approval.decoding.read_back import codecs, seconds_of, tones

SIZE = (64, 48)


@pytest.mark.parametrize(
    ("format", "codec", "desktop", "microphone"),
    [
        ("mp4", "libx264", Sound(), Sound()),
        ("mp4", "libx265", Sound(language="eng"), Sound(language="eng")),
        ("mov", "libx264", Sound(layout="stereo"), Sound("pcm_s16le", rate=16_000)),
        ("matroska", "libx264", Sound(language="deu"), Sound("flac", rate=44_100)),
        ("matroska", "libx264", Sound(layout="5.1"), Sound("libopus")),
        ("webm", "libvpx", Sound("libopus"), Sound("libopus")),
        ("mpegts", "libx264", Sound(), Sound("mp2")),
        ("avi", "mpeg4", Sound("mp2"), Sound("pcm_s16le")),
        ("vob", "mpeg2video", Sound("mp2"), Sound("ac3")),
        ("asf", "wmv2", Sound("wmav2"), Sound("wmav2")),
    ],
)
def test_a_microphone_in_its_own_track_is_mixed_in(play, format, codec, desktop, microphone):
    audio = [desktop, microphone._replace(hertz=1000)]
    playback = play(clip(SIZE, 2, format=format, codec=codec, audio=audio))
    assert codecs(playback) == ["h264", "aac"]
    assert tones(playback, at=1) == [440, 1000]
    assert seconds_of(playback, "audio") == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts"])
def test_mixed_tracks_keep_their_own_times(play, format):
    audio = [Sound(span=(0, 1)), Sound(hertz=1000), Sound(hertz=2000, span=(2, 3))]
    playback = play(clip(SIZE, 3, format=format, audio=audio))
    heard = [tones(playback, at=second) for second in (0.5, 1.5, 2.5)]
    assert heard == [[440, 1000], [1000], [1000, 2000]]


@pytest.mark.parametrize("format", ["mp4", "mov", "matroska", "mpegts"])
def test_tracks_in_different_languages_are_not_mixed(play, format):
    audio = [
        Sound(language="eng"),
        Sound(hertz=1000, language="fra"),
        Sound(hertz=2000, language="eng"),
    ]
    assert tones(play(clip(SIZE, format=format, audio=audio))) == [440, 2000]


@pytest.mark.parametrize(
    "audio",
    [
        [Sound(), Sound(hertz=1000, disposition=Disposition.comment)],
        [Sound(), Sound(hertz=1000, disposition=Disposition.visual_impaired)],
        [Sound(layout="stereo"), Sound("ac3", 1000, layout="5.1")],
    ],
    ids=["commentary", "description", "surround"],
)
def test_a_track_that_stands_in_for_the_first_is_not_mixed(play, audio):
    assert tones(play(clip(SIZE, format="matroska", audio=audio))) == [440]
