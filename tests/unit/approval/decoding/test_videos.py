import io
import struct
from fractions import Fraction

import av
import pytest
from PIL import Image, ImageOps

from tests.support.make_media import QUADRANTS, Sound, card, clip, noise
from tests.unit.approval.decoding.read_back import (
    as_played,
    centre,
    codecs,
    near,
    picture,
    quadrants,
    seconds_of,
    video_frames,
)

BLACK = Image.new("RGB", (320, 240))
LOSSLESS = {"preset": "ultrafast", "qp": "0"}
DVD = {"format": "dvd", "codec": "mpeg2video", "audio": "ac3"}
WEBM = {"format": "webm", "codec": "libvpx", "audio": "libopus"}


def pixels(data):
    return [frame.to_image().tobytes() for frame in video_frames(data)]


@pytest.mark.parametrize(
    ("options", "content_type"),
    [
        ({"format": "mp4"}, "video/mp4"),
        ({"format": "mov", "codec": "libx265", "audio": "pcm_s16le"}, "video/quicktime"),
        (WEBM, "video/webm"),
        ({"format": "matroska", "audio": "flac"}, "video/x-matroska"),
        ({"format": "avi", "codec": "mpeg4", "audio": "mp2"}, "video/x-msvideo"),
        ({"format": "avi", "audio": "pcm_s16le"}, "video/x-msvideo"),
        ({"format": "3gp", "codec": "mpeg4"}, "video/3gpp"),
        ({"format": "mpegts"}, "video/mp2t"),
        (
            {"format": "mpegts", "muxer_options": {"mpegts_m2ts_mode": "1"}, "audio": "ac3"},
            "video/mp2t",
        ),
        ({"muxer_options": {"movflags": "frag_keyframe+empty_moov"}}, "video/mp4"),
        ({"format": "flv"}, "video/x-flv"),
        ({"format": "flv", "codec": "flv", "audio": [Sound("mp3", rate=44_100)]}, "video/x-flv"),
        ({"format": "flv", "codec": "flashsv", "pix_fmt": "bgr24"}, "video/x-flv"),
        ({"format": "mpeg", "codec": "mpeg2video", "audio": "mp2"}, "video/mpeg"),
        ({"format": "mpeg", "audio": "mp2"}, "video/mpeg"),
        ({"format": "dvd", "codec": "mpeg2video", "audio": "ac3"}, "video/mpeg"),
        ({"format": "vob", "codec": "mpeg2video", "audio": "pcm_s16be"}, "video/mpeg"),
        ({"format": "asf", "codec": "wmv1", "audio": "wmav1"}, "video/x-ms-wmv"),
        ({"format": "asf", "codec": "wmv2", "audio": "wmav2"}, "video/x-ms-wmv"),
        ({"format": "asf", "codec": "msmpeg4", "audio": "mp3"}, "video/x-ms-wmv"),
        ({"format": "asf"}, "video/x-ms-wmv"),
    ],
)
def test_a_video_is_recognised_by_its_content_and_plays_as_mp4(
    inspect, play, options, content_type
):
    data = clip(**options)
    found = inspect(data, "misleading.jpg")
    assert (found.kind, found.content_type) == ("video", content_type)
    assert (found.width, found.height) == (320, 240)
    assert found.duration_seconds == pytest.approx(1, abs=0.3)
    assert quadrants(picture(found.poster)) == near(QUADRANTS)

    playback = play(data)
    assert codecs(playback) == ["h264", "aac"]
    assert playback.index(b"moov") < playback.index(b"mdat")
    frames = video_frames(playback)
    assert len(frames) == 10
    assert frames[0].time < 0.3
    assert frames[-1].time - frames[0].time == pytest.approx(0.9, abs=0.02)
    assert quadrants(as_played(frames[-1])) == near(QUADRANTS)
    assert seconds_of(playback, "audio") == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"], ids=["copied", "encoded"])
@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_display_matrix_is_applied_once(inspect, play, rotation, mirror, codec):
    upright = card((96, 64)).rotate(rotation, expand=True)
    upright = ImageOps.mirror(upright) if mirror else upright
    data = clip((96, 64), 0.2, codec=codec, audio=None, rotation=rotation, mirror=mirror)
    found = inspect(data)
    assert (found.width, found.height) == upright.size
    for shown in picture(found.poster), as_played(video_frames(play(data))[0]):
        assert shown.size == upright.size
        assert quadrants(shown) == near(quadrants(upright))


@pytest.mark.parametrize(
    ("options", "displayed", "played"),
    [
        ({"pixel_aspect": 2}, (640, 240), (640, 240)),
        ({"pixel_aspect": 2, "format": "mpegts"}, (640, 240), (640, 240)),
        ({"pixel_aspect": 2, "format": "asf", "codec": "wmv2"}, (640, 240), (640, 240)),
        ({"pixel_aspect": Fraction(4, 3), **DVD}, (427, 240), (426, 240)),
        ({"pixel_aspect": Fraction(3, 4), "rotation": 90}, (240, 240), (240, 240)),
        ({"size": (321, 241), **WEBM}, (321, 241), (320, 240)),
        ({"size": (2560, 1440)}, (2560, 1440), (1920, 1080)),
        ({"size": (2560, 1440), "rotation": 90}, (1440, 2560), (1080, 1920)),
    ],
)
def test_playback_keeps_the_shape_with_even_sides_within_1080p(
    inspect, play, options, displayed, played
):
    data = clip(seconds=0.1, **options)
    found = inspect(data)
    assert (found.width, found.height) == displayed
    poster = picture(found.poster)
    assert max(poster.size) <= 640
    assert poster.width / poster.height == pytest.approx(displayed[0] / displayed[1], abs=0.01)
    assert as_played(video_frames(play(data))[0]).size == played


def test_a_pixel_shape_that_only_the_codec_states_is_kept(inspect):
    data = clip(pixel_aspect=2).replace(b"pasp", b"free")
    assert inspect(data).width == 640


def test_a_browsers_recording_gets_its_duration_from_its_last_packets(store, decoder):
    options = {
        "muxer_options": {"live": "1", "cluster_time_limit": "300"},
        "paint": lambda n: noise(seed=n),
    }
    data = clip(seconds=6, format="matroska", codec_options=LOSSLESS, **options)
    with av.open(io.BytesIO(data)) as container:
        assert container.duration is None
    served = store.add(data)
    assert decoder.inspect(served.source, "").duration_seconds == pytest.approx(6, abs=0.15)
    assert served.bytes_sent < len(data) / 2


@pytest.mark.parametrize(
    ("transfer", "white", "grey"), [(18, 191, 97), (16, 148, 97)], ids=["HLG", "PQ"]
)
def test_hdr_is_tone_mapped_to_8_bit_bt709(inspect, play, transfer, white, grey):
    # BT.2408's signal levels for diffuse white and an 18% grey card, beside the peak and a colour.
    chart = Image.new("RGB", (2, 2))
    chart.putdata([(white,) * 3, (grey,) * 3, (255,) * 3, (grey + 20, grey, grey)])
    chart = chart.resize((320, 240), Image.Resampling.NEAREST)
    options = {"codec": "libx265", "pix_fmt": "yuv420p10le", "colour": (9, transfer, 9)}
    data = clip(seconds=0.2, paint=lambda _: chart, **options)
    found = inspect(data)
    assert "hdr" in found.suggested_tags
    frame = video_frames(play(data))[0]
    assert frame.format.name == "yuv420p"
    assert (frame.color_primaries, frame.color_trc, frame.colorspace) == (1, 1, 1)
    for shown in picture(found.poster), as_played(frame):
        *neutrals, (red, green, _) = quadrants(shown)
        assert neutrals == near([(218,) * 3, (100,) * 3, (255,) * 3], within=8)
        assert red - green > 28  # About 20 if the primaries were left alone.


def test_full_range_video_keeps_its_levels(inspect, play):
    dim = Image.new("RGB", (320, 240), (40, 40, 40))
    data = clip(format="avi", codec="mjpeg", pix_fmt="yuvj422p", audio=None, paint=lambda _: dim)
    original = centre(video_frames(data)[0].to_image())
    assert centre(picture(inspect(data).poster)) == near(original, within=3)
    assert centre(as_played(video_frames(play(data))[0])) == near(original, within=3)


@pytest.mark.parametrize(("seconds", "black_frames"), [(3, 20), (40, 280)], ids=["short", "long"])
def test_the_poster_is_not_the_black_opening(inspect, seconds, black_frames):
    size = (64, 48)
    data = clip(
        size,
        seconds,
        audio=None,
        paint=lambda n: card(size) if n >= black_frames else BLACK.resize(size),
    )
    assert quadrants(picture(inspect(data).poster)) == near(QUADRANTS)


def test_an_all_black_clip_has_a_poster(inspect):
    assert centre(picture(inspect(clip(paint=lambda _: BLACK)).poster)) == near((0, 0, 0))


@pytest.mark.parametrize("options", [{}, WEBM], ids=["copied", "encoded"])
def test_a_clip_of_one_frame_has_a_poster_and_plays(inspect, play, options):
    data = clip(seconds=0.1, **options)
    assert quadrants(picture(inspect(data).poster)) == near(QUADRANTS)
    assert len(video_frames(play(data))) == 1


def test_audio_may_come_first_and_data_streams_are_dropped(inspect, play):
    data = clip(format="mov", audio_first=True, metadata={"timecode": "01:00:00:00"})
    with av.open(io.BytesIO(data)) as container:
        assert [stream.type for stream in container.streams] == ["audio", "video", "data"]
    assert "silent" not in inspect(data).suggested_tags
    assert codecs(play(data)) == ["h264", "aac"]


@pytest.mark.parametrize("codec_id", [b"A_XXXX", b"A_TTA1"], ids=["unknown", "undecodable"])
@pytest.mark.parametrize(("audio", "heard"), [(["flac"], []), (["flac", "libopus"], ["aac"])])
def test_the_first_audio_that_decodes_is_played(inspect, play, audio, heard, codec_id):
    data = clip(format="matroska", audio=audio).replace(b"A_FLAC", codec_id)
    assert ("silent" in inspect(data).suggested_tags) == (not heard)
    assert codecs(play(data)) == ["h264", *heard]


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts", "flv"])
def test_a_picture_that_fits_is_copied_without_loss(play, format):
    data = clip(format=format, paint=lambda n: noise(seed=n))
    assert pixels(play(data)) == pixels(data)


def test_joined_recordings_of_different_sizes_play_in_full(play):
    data = clip(seconds=2, format="mpegts") + clip((160, 120), 2, format="mpegts")
    playback = play(data)
    frames = video_frames(playback)
    assert [(frame.width, frame.height) for frame in frames] == [(320, 240)] * 40
    assert seconds_of(playback, "video") == pytest.approx(4, abs=0.3)
    assert seconds_of(playback, "audio") == pytest.approx(4, abs=0.3)


def test_a_large_mp4_with_its_index_at_the_end_is_read_by_ranges(store, decoder):
    data = clip(seconds=6, paint=lambda n: noise(seed=n), codec_options=LOSSLESS)
    assert data.rindex(b"moov") > 6_000_000
    served = store.add(data)
    assert decoder.inspect(served.source, "").duration_seconds == pytest.approx(6, abs=0.1)
    assert served.bytes_sent < 2_000_000


@pytest.mark.parametrize("pixel_aspect", [None, 2], ids=["copied", "encoded"])
@pytest.mark.parametrize("format", ["mp4", "mov", "matroska", "mpegts", "flv", "asf"])
def test_location_and_device_reach_nothing_derived(inspect, play, format, pixel_aspect):
    tags = {"location": "+48.8584+002.2945/", "make": "acmecam", "service_name": "acmecam"}
    data = clip(format=format, metadata=tags, pixel_aspect=pixel_aspect)
    # x264 signs its work in the kind of unit (SEI) where camcorders put their make and position.
    assert b"videolan" in data
    data = data.replace(b"videolan", b"acmecam\0")
    found = inspect(data)
    assert found.suggested_tags == ["landscape"]
    for derived in found.poster, play(data):
        assert not [mark for mark in (b"acmecam", b"48.8584", b"loci") if mark in derived]


def test_an_absurd_duration_in_the_header_is_not_believed(inspect):
    head, duration_id, rest = clip(seconds=1, format="matroska").partition(b"\x44\x89\x88")
    damaged = head + duration_id + struct.pack(">d", 1e15) + rest[8:]
    assert inspect(damaged).duration_seconds == pytest.approx(1, abs=0.15)
