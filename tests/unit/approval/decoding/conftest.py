import pytest

from approval_svc.decoding import Decoder
from approval_svc.domain.limits import Limits
from tests.unit.approval.decoding.range_server import RangeServer
from tests.unit.approval.decoding.read_back import as_played, picture, video_frames


@pytest.fixture(scope="module")
def store():
    with RangeServer() as server:
        yield server


@pytest.fixture(scope="module")
def decoder():
    with Decoder(Limits()) as pool:
        yield pool


@pytest.fixture
def inspect(store, decoder):
    return lambda data, filename="": decoder.inspect(store.add(data).source, filename)


@pytest.fixture
def play(store, decoder, tmp_path):
    """Makes the playback of some bytes and returns its bytes."""

    def play(data):
        target = tmp_path / "playback"
        decoder.make_playback(store.add(data).source, target, 120)
        return target.read_bytes()

    return play


@pytest.fixture
def renditions(inspect, play):
    """The poster and the playback's first picture."""

    def renditions(data):
        found, playback = inspect(data), play(data)
        is_video = found.kind == "video"
        first = as_played(video_frames(playback)[0]) if is_video else picture(playback)
        return [picture(found.poster), first]

    return renditions
