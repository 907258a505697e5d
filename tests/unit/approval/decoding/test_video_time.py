"""Edit lists, clocks that jump, frames that are held, and recordings that were interrupted."""

import io

import av
import pytest
from PIL import Image

from approval_svc.decoding import durations
from tests.support.alter_media import remux, with_edits
from tests.support.make_media import BLUE, GREEN, RED, Sound, clip, disc, noise
from tests.unit.approval.decoding.read_back import (
    corner,
    name_of,
    picture,
    scenes,
    seconds_of,
    timed,
    tones,
    video_frames,
)

SIZE = (96, 64)
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov+delay_moov+default_base_moof"}
KEY_FRAME_A_SECOND = {"preset": "veryfast", "g": "10", "sc_threshold": "0"}


def filmed(*colours, **options):
    """A second of each."""
    return clip(SIZE, len(colours), paint=lambda n: disc(SIZE, colours[n // 10]), **options)


def lengths(found, playback):
    return [found.duration_seconds, seconds_of(playback)]


EDITED = {
    "h264": {},
    "key frames at the cuts": {"codec_options": KEY_FRAME_A_SECOND},
    "no reordering": {"codec_options": {"preset": "ultrafast"}},
    "silent": {"audio": None},
    "upright": {"rotation": 90},
    "hevc mov": {"format": "mov", "codec": "libx265", "audio": "pcm_s16le"},
    "prores": {"format": "mov", "codec": "prores", "pix_fmt": "yuv422p10le"},
    "3gp": {"format": "3gp", "codec": "mpeg4"},
    "vp9": {"codec": "libvpx-vp9", "audio": "libopus"},
    "av1": {"codec": "libsvtav1", "audio": None},
    "fragmented": {"muxer_options": FRAGMENTED, "codec_options": KEY_FRAME_A_SECOND},
}


@pytest.mark.parametrize("options", EDITED.values(), ids=EDITED)
@pytest.mark.parametrize(
    ("colours", "edits"),
    [
        ((RED, GREEN, GREEN, RED), [(1, 2)]),
        ((RED, RED, GREEN, GREEN), [(2, 2)]),
        ((GREEN, GREEN, RED, RED), [(0, 2)]),
        ((GREEN, RED, RED, GREEN), [(0, 1), (3, 1)]),
    ],
    ids=["both ends", "start", "end", "middle"],
)
def test_what_an_edit_list_cuts_is_in_no_rendition(inspect, play, options, colours, edits):
    data = with_edits(filmed(*colours, **options), *edits)
    found, playback = inspect(data), play(data)
    assert found.trimmed
    assert name_of(corner(picture(found.poster))) == "green"
    assert scenes(playback) == [("green", 0)]
    assert len(video_frames(playback)) == 20
    assert lengths(found, playback) == pytest.approx([2, 2], abs=0.15)
    if options.get("audio", True):
        assert seconds_of(playback, "audio") == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("options", EDITED.values(), ids=EDITED)
def test_an_encoders_own_edit_list_is_no_trim(inspect, options):
    assert not inspect(filmed(GREEN, **options)).trimmed


@pytest.mark.parametrize("codec", ["aac", "pcm_s16le", "alac"])
@pytest.mark.parametrize("span", [(0, 0.9), (3.1, 4)], ids=["before", "after"])
def test_sound_that_was_cut_is_not_in_the_playback(play, codec, span):
    def voice(seconds):
        return 1000 if span[0] <= seconds < span[1] else 440

    data = filmed(RED, GREEN, GREEN, RED, format="mov", audio=[Sound(codec, voice)])
    assert tones(data) == [440, 1000]
    assert tones(play(with_edits(data, (1, 2)))) == [440]


@pytest.mark.parametrize("name", ["h264", "key frames at the cuts", "fragmented"])
def test_the_search_for_a_poster_stays_within_what_was_kept(inspect, name):
    def paint(number):
        return Image.new("RGB", SIZE, GREEN) if 15 <= number < 25 else disc(SIZE, RED)

    data = with_edits(clip(SIZE, 4, paint=paint, **EDITED[name]), (1.5, 1))
    assert name_of(corner(picture(inspect(data).poster))) == "green"


@pytest.mark.parametrize("name", ["h264", "no reordering", "hevc mov", "fragmented"])
def test_a_pause_between_edits_shows_nothing_that_was_cut(inspect, play, name):
    data = with_edits(filmed(RED, GREEN, RED, BLUE, **EDITED[name]), (1, 1), (None, 1), (3, 1))
    found, playback = inspect(data), play(data)
    assert found.trimmed
    assert lengths(found, playback) == pytest.approx([3, 3], abs=0.15)
    assert scenes(playback) == timed(("green", 0), ("blue", 2))
    assert [tones(playback, at=second) for second in (0.5, 1.4, 2.5)] == [[440], [], [440]]


@pytest.mark.parametrize("name", ["h264", "no reordering", "silent", "hevc mov", "fragmented"])
@pytest.mark.parametrize(
    ("edit", "expected"),
    [((4, 4), [("green", 0), ("blue", 2)]), ((3, 2), [("green", 0)]), ((6, 2), [("blue", 0)])],
    ids=["from within it", "all within it", "from its end"],
)
def test_a_cut_in_a_held_frame_keeps_the_rest_of_its_time(inspect, play, name, edit, expected):
    def paint(number):
        return disc(SIZE, RED if number < 19 else GREEN if number == 19 else BLUE)

    recording = clip(SIZE, 8, numbers=[*range(20), *range(60, 80)], paint=paint, **EDITED[name])
    data = with_edits(recording, edit)
    found, playback = inspect(data), play(data)
    assert found.trimmed
    assert name_of(corner(picture(found.poster))) == expected[0][0]
    assert scenes(playback) == timed(*expected)
    assert lengths(found, playback) == pytest.approx([edit[1]] * 2, abs=0.15)


def test_edits_may_change_the_order(play):
    playback = play(with_edits(filmed(BLUE, RED, GREEN), (2, 1), (0, 1)))
    assert scenes(playback) == timed(("green", 0), ("blue", 1))


CLOCKED = {
    "ts": {"format": "mpegts"},
    "silent ts": {"format": "mpegts", "audio": None},
    "hevc ts": {"format": "mpegts", "codec": "libx265", "audio": "mp2"},
    "avchd": {"format": "mpegts", "audio": "ac3", "muxer_options": {"mpegts_m2ts_mode": "1"}},
    "ps": {"format": "vob", "codec": "mpeg2video", "audio": "mp2"},
}


def starting_at(second, colour, options):
    muxer_options = options.get("muxer_options", {}) | {"output_ts_offset": str(second)}
    return filmed(colour, colour, **options | {"muxer_options": muxer_options})


def assert_green_and_then_blue(found, playback, has_sound):
    assert lengths(found, playback) == pytest.approx([4, 4], abs=0.3)
    assert scenes(playback) == timed(("green", 0), ("blue", 2))
    if has_sound:
        assert seconds_of(playback, "audio") == pytest.approx(4, abs=0.3)
        assert tones(playback, at=1) == tones(playback, at=3) == [440]


@pytest.mark.parametrize("options", CLOCKED.values(), ids=CLOCKED)
@pytest.mark.parametrize(
    "starts",
    [(0, 3600), (0, 20), (3600, 0), (0, 0), (2**33 // 90_000 - 2, 2**33 // 90_000)],
    ids=["an hour ahead", "a little ahead", "back", "restart", "wrap"],
)
def test_joined_recordings_play_one_after_the_other(inspect, play, options, starts):
    data = starting_at(starts[0], GREEN, options) + starting_at(starts[1], BLUE, options)
    assert_green_and_then_blue(inspect(data), play(data), options.get("audio", True))


@pytest.mark.parametrize("codec", ["libx264", "flv"])
def test_a_jump_in_a_streams_recording_is_closed(inspect, play, codec):
    green, blue = (filmed(each, each, format="flv", codec=codec) for each in (GREEN, BLUE))
    data = remux((green, 0), (blue, 3600), format="flv")
    assert_green_and_then_blue(inspect(data), play(data), has_sound=True)


@pytest.mark.parametrize(
    "options",
    [
        {"format": "mp4"},
        {"format": "mp4", "muxer_options": FRAGMENTED},
        {"format": "matroska"},
        {"format": "webm", "codec": "libvpx", "audio": "libopus"},
        {"format": "flv"},
        {"format": "asf", "codec": "wmv2", "audio": "wmav2"},
    ],
    ids=["mp4", "fragmented", "matroska", "webm", "flv", "wmv"],
)
def test_a_clock_that_starts_late_adds_nothing_to_the_length(inspect, play, options):
    data = starting_at(100, GREEN, options)
    found, playback = inspect(data), play(data)
    assert lengths(found, playback) == pytest.approx([2, 2], abs=0.25)
    assert video_frames(playback)[0].time < 0.25
    assert not found.trimmed


def test_a_large_recording_is_read_through_only_if_its_clock_jumps(store, decoder):
    def recording(start):
        options = {"codec_options": {"preset": "ultrafast", "qp": "0"}, "format": "mpegts"}
        muxer_options = {"output_ts_offset": str(start)}
        return clip(
            seconds=6, paint=lambda n: noise(seed=n), muxer_options=muxer_options, **options
        )

    first = recording(0)
    assert 2 * len(first) > durations.SMALL_BYTES
    steady, jumping = (store.add(first + recording(start)) for start in (6, 3600))
    for served in steady, jumping:
        assert decoder.inspect(served.source, "").duration_seconds == pytest.approx(12, abs=0.3)
    assert steady.bytes_sent < len(steady.data) / 2


HELD = {
    "copied mp4": {"format": "mp4"},
    "copied, no reordering": {"format": "mp4", "codec_options": {"preset": "ultrafast"}},
    "copied matroska": {"format": "matroska"},
    "hevc mov": {"format": "mov", "codec": "libx265"},
    "webm": {"format": "webm", "codec": "libvpx-vp9"},
    "mirrored": {"format": "mp4", "mirror": True},
}


@pytest.mark.parametrize("options", HELD.values(), ids=HELD)
@pytest.mark.parametrize("has_sound", [False, True])
def test_a_last_frame_is_held_for_its_time(inspect, play, options, has_sound):
    audio = [Sound("libopus" if options["format"] == "webm" else "aac", span=(0, 9))] * has_sound
    data = filmed(GREEN, BLUE, numbers=range(11), audio=audio, **options)
    if not has_sound:
        data = remux((data, 0), format=options["format"], last_frame_seconds=8)
    found, playback = inspect(data), play(data)
    assert lengths(found, playback) == pytest.approx([9, 9], abs=0.25)
    assert scenes(playback) == timed(("green", 0), ("blue", 1))
    assert not found.trimmed


@pytest.mark.parametrize("options", HELD.values(), ids=HELD)
def test_a_recorder_may_end_a_still_by_repeating_its_frame(inspect, play, options):
    data = filmed(GREEN, *[BLUE] * 19, numbers=[*range(11), 199], audio=None, **options)
    found, playback = inspect(data), play(data)
    assert lengths(found, playback) == pytest.approx([20, 20], abs=0.25)
    assert scenes(playback) == timed(("green", 0), ("blue", 1))


INTERRUPTED = {
    "mp4": {"muxer_options": FRAGMENTED},
    "silent mp4": {"muxer_options": {"movflags": "frag_keyframe+empty_moov"}, "audio": None},
    "first fragment in the header": {"muxer_options": {"movflags": "frag_keyframe"}},
    "indexed fragments": {"muxer_options": {"movflags": "frag_keyframe+dash"}},
    "mov": {"format": "mov", "codec": "mpeg4", "muxer_options": FRAGMENTED},
    "matroska": {"format": "matroska", "seekable": False},
    "webm": {"format": "webm", "codec": "libvpx", "audio": "libopus", "seekable": False},
    "ts": {"format": "mpegts"},
    "ps": {"format": "vob", "codec": "mpeg2video", "audio": "mp2"},
    "flv": {"format": "flv", "seekable": False},
    "flv with its length": {"format": "flv"},
    "avi": {"format": "avi", "codec": "mpeg4", "audio": "mp2", "seekable": False},
    "wmv": {"format": "asf", "codec": "wmv2", "audio": "wmav2", "seekable": False},
}


@pytest.mark.parametrize("options", INTERRUPTED.values(), ids=INTERRUPTED)
def test_an_interrupted_recording_is_as_long_as_what_is_there(inspect, play, options):
    even_frames = {"g": "10", "qmin": "20", "qmax": "20", "crf": "20", "deadline": "realtime"}
    data = clip(SIZE, 6, paint=lambda n: noise(SIZE, n), codec_options=even_frames, **options)
    data = data[: len(data) * 3 // 4]
    found, playback = inspect(data), play(data)
    with av.open(io.BytesIO(data)) as container:
        frames = sum(packet.size > 0 for packet in container.demux(video=0))
    assert 40 <= frames < 55
    assert lengths(found, playback) == pytest.approx([frames / 10] * 2, abs=0.3)
    # The last may be a part of one.
    assert frames - len(video_frames(playback)) in (0, 1)
    assert not found.trimmed


@pytest.mark.parametrize("into", [2, 6, 30, 90])
def test_a_recording_may_end_within_a_fragments_header(inspect, play, into):
    data = filmed(GREEN, GREEN, GREEN, **EDITED["fragmented"])
    data = data[: data.rindex(b"moof") - 4 + into]
    assert lengths(inspect(data), play(data)) == pytest.approx([2, 2], abs=0.25)
