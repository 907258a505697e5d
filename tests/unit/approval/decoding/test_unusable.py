import struct
import zlib

import pytest
from PIL import Image

from approval_svc.decoding import Decoder, Flaw, Unusable
from approval_svc.domain.limits import Limits
from tests.support.alter_media import box
from tests.support.make_media import clip, noise, photo


def flaw(call, *arguments):
    with pytest.raises(Unusable) as raised:
        call(*arguments)
    return raised.value.reason


def png_that_claims(width, height):
    data = photo(format="PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]


def test_an_empty_file_is_named_so(inspect):
    assert flaw(inspect, b"") == Flaw.EMPTY_FILE


@pytest.mark.parametrize(
    "data",
    [
        b"x",
        b"Dear support,\r\n" * 500,
        b"The free text of a letter",
        b"G" * 5000,
        "a note".encode("utf-16"),
        b"%PDF-1.7\n",
        b'<svg xmlns="http://www.w3.org/2000/svg"/>',
        b"BMW parts, as ordered\n",
    ],
    ids=lambda data: repr(data[:8]),
)
def test_what_is_no_known_photo_or_video_is_unsupported(inspect, data):
    assert flaw(inspect, data, "holiday.mp4") == Flaw.UNSUPPORTED_FORMAT


@pytest.mark.parametrize(
    ("format", "audio"),
    [
        ("mp4", "aac"),
        ("webm", "libopus"),
        ("ogg", "libopus"),
        ("wav", "pcm_s16le"),
        ("mp3", "mp3"),
        ("flac", "flac"),
        ("adts", "aac"),
        ("flv", "aac"),
        ("mpeg", "mp2"),
        ("asf", "wmav2"),
    ],
)
def test_sound_alone_is_no_video(inspect, format, audio):
    assert flaw(inspect, clip(format=format, codec=None, audio=audio)) == Flaw.NO_VIDEO_STREAM


def test_cover_art_is_no_video(inspect):
    cover = photo()
    # An iTunes picture takes the place of a comment of the same length.
    song = clip(codec=None, metadata={"comment": "x" * len(cover)})
    song = song.replace(b"\xa9cmt", b"covr").replace(
        b"\1\0\0\0\0" + b"x" * len(cover), b"\x0d\0\0\0\0" + cover
    )
    assert cover in song
    assert flaw(inspect, song) == Flaw.NO_VIDEO_STREAM


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "WEBP", "HEIF", "AVIF", "TIFF", "BMP"])
def test_a_cut_off_photo_is_corrupt(inspect, format):
    data = photo(format=format, picture=noise((128, 96)))
    assert flaw(inspect, data[: len(data) * 2 // 3]) == Flaw.CORRUPT_FILE
    assert flaw(inspect, data[:20]) == Flaw.CORRUPT_FILE


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP"])
def test_an_animation_cut_off_in_a_later_frame_is_corrupt(inspect, format):
    first, *rest = (noise((64, 48), seed) for seed in range(4))
    data = photo(format=format, picture=first, save_all=True, append_images=rest)
    assert flaw(inspect, data[: len(data) * 7 // 8]) == Flaw.CORRUPT_FILE


@pytest.mark.parametrize("format", ["mp4", "matroska", "avi", "asf"])
def test_a_cut_off_video_is_corrupt(inspect, format):
    data = clip(format=format, audio=None, paint=lambda n: noise(seed=n))
    assert flaw(inspect, data[: len(data) * 2 // 3]) == Flaw.CORRUPT_FILE
    assert flaw(inspect, data[:40]) == Flaw.CORRUPT_FILE


def test_a_cut_off_mp4_is_corrupt_though_its_index_and_opening_are_whole(inspect, play):
    faststart = play(clip(paint=lambda n: noise(seed=n)))
    assert flaw(inspect, faststart[:-5000]) == Flaw.CORRUPT_FILE


@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile '{}'\n",
        '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><BaseURL>{}</BaseURL></MPD>',
        '<ASX version="3.0"><ENTRY><REF HREF="{}"/></ENTRY></ASX>',
        "[Reference]\r\nRef1={}\r\n",
    ],
    ids=["HLS", "concat", "DASH", "ASX", "ASF reference"],
)
def test_a_playlist_is_refused_and_what_it_names_is_not_opened(store, inspect, play, playlist):
    named = store.add(clip(format="mpegts"))
    data = playlist.format(named.source.url).encode()
    assert flaw(inspect, data, "list.m3u8") == Flaw.UNSUPPORTED_FORMAT
    assert flaw(play, data) == Flaw.UNSUPPORTED_FORMAT
    assert named.requests == 0


def test_a_movie_that_refers_to_another_is_refused(store, inspect, play):
    named = store.add(clip())
    link = named.source.url.encode() + b"\0"
    reference = box(b"rdrf", bytes(4) + b"url " + len(link).to_bytes(4) + link)
    data = box(b"moov", box(b"rmra", box(b"rmda", reference)))
    assert flaw(inspect, data) == flaw(play, data) == Flaw.CORRUPT_FILE
    assert named.requests == 0


@pytest.mark.parametrize("side", [16_000, 100_000])
def test_a_small_file_that_claims_a_huge_picture_is_refused(inspect, side):
    assert flaw(inspect, png_that_claims(side, side)) == Flaw.PICTURE_TOO_LARGE


def test_a_video_wider_than_8k_is_refused(inspect):
    assert inspect(clip((8192, 16), 0.1)).width == 8192
    assert flaw(inspect, clip((8194, 16), 0.1)) == Flaw.PICTURE_TOO_LARGE
    assert flaw(inspect, clip(seconds=0.1, pixel_aspect=30)) == Flaw.PICTURE_TOO_LARGE


def test_a_file_over_the_limit_for_its_kind_is_refused_after_one_read(store):
    padding = bytes(3_000_000)
    with Decoder(Limits(max_photo_bytes=1_000_000, max_video_bytes=4_000_000)) as decoder:
        assert decoder.inspect(store.add(clip() + padding).source, "").kind == "video"
        for data in photo() + padding, clip() + padding * 2:
            served = store.add(data)
            assert flaw(decoder.inspect, served.source, "") == Flaw.FILE_TOO_LARGE
            assert served.requests == 1


def test_a_picture_that_passes_the_memory_cap_is_refused_and_the_next_is_not(store):
    large = photo(format="PNG", picture=Image.new("1", (15_000, 15_000)))
    with Decoder(Limits(memory_bytes=400 * 2**20)) as decoder:
        assert flaw(decoder.inspect, store.add(large).source, "") == Flaw.PICTURE_TOO_LARGE
        assert decoder.inspect(store.add(photo()).source, "").width == 320


def test_a_damaged_scan_writes_nothing_into_the_log(store, capfd):
    data = photo(format="TIFF", picture=noise(), compression="tiff_lzw")
    with Decoder(Limits()) as decoder:
        damaged = store.add(data[:100] + b"\xff" * 100 + data[200:])
        assert flaw(decoder.inspect, damaged.source, "") == Flaw.CORRUPT_FILE
    assert capfd.readouterr().err == ""
