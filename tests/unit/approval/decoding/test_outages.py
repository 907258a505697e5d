"""However the store fails, the file is not blamed and the link is not told."""

import socket
import traceback
from dataclasses import replace

import pytest

from approval_svc.decoding import Decoder, Source, SourceUnavailable, TooManyReads
from approval_svc.domain.limits import Limits
from tests.support.make_media import clip, noise, photo
from tests.unit.approval.decoding.range_server import SIGNATURE


@pytest.fixture(scope="module")
def files():
    """Each takes several requests to read."""
    return {
        "photo": photo(picture=noise((900, 900)), quality=95),
        "video": clip(seconds=3, paint=lambda n: noise(seed=n), codec_options={"qp": "8"}),
    }


def assert_unavailable(call, *arguments):
    with pytest.raises(SourceUnavailable) as raised:
        call(*arguments)
    assert SIGNATURE not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("kind", ["photo", "video"])
@pytest.mark.parametrize("good_requests", [0, 1])
@pytest.mark.parametrize("fault", [200, 302, 403, 404, 500, 503, "reset", "short"])
def test_a_failed_read_is_the_stores_fault(store, decoder, files, kind, fault, good_requests):
    served = store.add(files[kind], fault=fault, good_requests=good_requests)
    assert_unavailable(decoder.inspect, served.source, "")
    served.fault = None
    assert decoder.inspect(served.source, "").kind == kind


def test_a_failure_of_any_read_leaves_no_shortened_playback(store, decoder, files, tmp_path):
    target = tmp_path / "playback"
    healthy = store.add(files["video"])
    decoder.make_playback(healthy.source, target, 120)
    assert healthy.requests > 3
    for good_requests in range(healthy.requests):
        served = store.add(files["video"], fault=503, good_requests=good_requests)
        assert_unavailable(decoder.make_playback, served.source, target, 120)
        assert not target.exists()


def test_a_refused_connection_is_the_stores_fault(decoder):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        source = Source(f"http://127.0.0.1:{deaf.getsockname()[1]}/?{SIGNATURE}", 100)
        assert_unavailable(decoder.inspect, source, "")
    assert SIGNATURE not in repr(source)


def test_an_object_of_another_size_is_the_stores_fault(store, decoder, files):
    source = replace(store.add(files["photo"]).source, size_bytes=300_000)
    assert_unavailable(decoder.inspect, source, "")


@pytest.mark.parametrize(
    "limits",
    [Limits(read_timeout_seconds=0.3), Limits(inspect_seconds=1.5, read_timeout_seconds=600)],
    ids=["the read times out", "the time cap ends the child"],
)
def test_a_store_that_hangs_is_not_a_decoder_that_hangs(store, files, limits):
    with Decoder(limits) as decoder:
        assert_unavailable(decoder.inspect, store.add(files["video"], fault="hang").source, "")


def test_running_out_of_time_on_a_prompt_store_is_neither_an_outage_nor_a_verdict(store):
    fragmented = clip(seconds=0.2, muxer_options={"movflags": "frag_every_frame+empty_moov"})
    # Each is as far from the next as a fragment of real footage, and so takes a request.
    gap = (300_000).to_bytes(4) + b"free".ljust(300_000 - 4, b"\0")
    served = store.add(fragmented + gap * 300, seconds_each=0.03)
    with Decoder(Limits(inspect_seconds=4)) as decoder, pytest.raises(TooManyReads):
        decoder.inspect(served.source, "")


def test_a_target_that_cannot_be_written_is_not_the_files_fault(store, decoder, files, tmp_path):
    for data in files.values():
        with pytest.raises(FileNotFoundError):
            decoder.make_playback(store.add(data).source, tmp_path / "gone" / "playback", 120)
