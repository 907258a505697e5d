"""The files in the folder that WAYBILL_ORDINARY_MEDIA names, against its expected.md."""

import os
from pathlib import Path

import pytest

from tests.unit.approval.decoding.read_back import (
    animation_frames,
    corner,
    disc_shape,
    has_magenta,
    name_of,
    near,
    picture,
    scenes,
    seconds_of,
    timed,
    tones,
    video_frames,
)

FOLDER = os.environ.get("WAYBILL_ORDINARY_MEDIA")
__test__ = bool(FOLDER)

GREEN = (20, 150, 60)


def read(name):
    return Path(FOLDER, name).read_bytes()


def test_what_was_trimmed_never_shows(inspect, play):
    data = read("trimmed.mp4")
    found, playback = inspect(data), play(data)
    assert found.trimmed
    assert [found.duration_seconds, seconds_of(playback)] == pytest.approx([2.5, 2.5], abs=0.1)
    assert name_of(corner(picture(found.poster))) == "green"
    assert scenes(playback) == [("green", 0)]


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("no_end_marker.jpg", (320, 180)),
        ("adobe_rgb_by_exif.jpg", (320, 180)),
        ("scan.tif", (320, 180)),
        ("paint.bmp", (240, 135)),
    ],
)
def test_a_green_photo_is_green(inspect, renditions, name, size):
    found = inspect(read(name))
    assert (found.kind, found.width, found.height) == ("photo", *size)
    assert [corner(shown) for shown in renditions(read(name))] == near([GREEN] * 2, within=14)


def test_an_animation_keeps_each_frames_time(play):
    frames = animation_frames(play(read("last_frame_held.gif")))
    assert [milliseconds for _, milliseconds in frames] == [100, 100, 3000]


def test_an_animations_fallback_never_shows(inspect, play):
    data = read("apng_with_fallback.png")
    found = inspect(data)
    colours = [name for name, _ in animation_frames(play(data))]
    assert "animated" in found.suggested_tags
    assert len(colours) > 1
    assert "red" not in [*colours, name_of(corner(picture(found.poster)))]


def test_the_disc_stays_round_when_the_picture_changes_shape(play):
    frames = video_frames(play(read("turns_upright.webm")))
    assert frames[-1].time > 3.5
    assert [disc_shape(each.to_image()) for each in frames] == pytest.approx(
        [1] * len(frames), abs=0.08
    )


def test_an_hdr_screenshot_is_tone_mapped(renditions):
    for shown in renditions(read("hdr_pq_cicp.png")):
        white, red, green = (shown.getpixel((x, 60)) for x in (50, 150, 250))
        assert min(white) > 155
        assert red[0] > 4 * max(red[1:])
        assert green[1] > 4 * max(green[::2])


def test_a_long_last_frame_keeps_its_time(inspect, play):
    data = read("ends_on_long_still.mp4")
    assert [inspect(data).duration_seconds, seconds_of(play(data))] == pytest.approx(
        [9, 9], abs=0.1
    )


def test_keywords_in_latin_1_are_suggested(inspect):
    assert {"tür", "café"} <= set(inspect(read("iptc_latin1.jpg")).suggested_tags)


def test_a_cameras_counter_is_no_tag(inspect):
    assert inspect(read("DSC01273.JPG"), "DSC01273.JPG").suggested_tags == ["landscape"]


def test_a_transparent_video_is_shown_on_white(renditions):
    for shown in renditions(read("transparent_vp9.webm")):
        assert corner(shown) == near((255, 255, 255))
        assert disc_shape(shown) == pytest.approx(1, abs=0.08)


def test_a_margin_that_the_container_crops_never_shows(inspect, renditions):
    found = inspect(read("cropped.mkv"))
    assert (found.width, found.height, found.trimmed) == (320, 180, True)
    for shown in renditions(read("cropped.mkv")):
        assert (shown.size, has_magenta(shown)) == ((320, 180), False)


@pytest.mark.parametrize(
    "name", ["clock_jumps_ahead.ts", "cover_first.mkv", "old.flv", "old.mpg", "old.wmv"]
)
def test_four_seconds_of_green_and_then_blue_play_with_their_tone(inspect, play, name):
    found, playback = inspect(read(name)), play(read(name))
    assert (found.width, found.height, found.trimmed) == (320, 180, False)
    assert name_of(corner(picture(found.poster))) == "green"
    lengths = [found.duration_seconds, seconds_of(playback), seconds_of(playback, "audio")]
    assert lengths == pytest.approx([4] * 3, abs=0.3)
    assert scenes(playback) == timed(("green", 0), ("blue", 2))
    assert tones(playback, at=1) == tones(playback, at=3) == [440]


def test_a_microphone_in_its_own_track_is_heard(play):
    assert tones(play(read("microphone_in_track_2.mkv")), at=1) == [440, 1000]


def test_a_long_screenshot_stays_legible(renditions):
    poster, playback = renditions(read("long_screenshot.png"))
    assert poster.width >= 1080 / 4
    assert playback.width >= 1080 / 2
    assert playback.height / playback.width == pytest.approx(14_000 / 1080, rel=0.01)


def test_an_interrupted_recording_plays_what_is_there(inspect, play):
    data = read("interrupted.mp4")
    assert 4 <= inspect(data).duration_seconds <= 5
    assert 4 <= seconds_of(play(data)) <= 5
