import pytest
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from community_svc.channels.watched_file import WatchedChannels


@pytest.fixture
def path(tmp_path, receiver):
    path = tmp_path / "channels.toml"
    path.write_text(receiver.toml("first"))
    return path


def is_valid():
    return REGISTRY.get_sample_value("waybill_channels_file_valid")


def test_a_change_counts_once_the_file_has_stopped_changing(path, receiver):
    channels = WatchedChannels(path, 1)
    path.write_text(receiver.toml("second"))
    assert not channels.reload()
    path.write_text(receiver.toml("second") + receiver.toml("first"))
    assert [channels.reload() for _ in range(3)] == [False, True, False]
    assert set(channels) == {"first", "second"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[channels.first", "not valid TOML"), ("", "no channel"), (None, "cannot be read")],
)
def test_a_bad_file_is_reported_once_and_the_last_good_one_stays(path, receiver, content, cause):
    channels = WatchedChannels(path, 1)
    path.unlink() if content is None else path.write_text(content)
    with capture_logs() as logs:
        assert not any(channels.reload() for _ in range(4))
    (error,) = (entry for entry in logs if entry["log_level"] == "error")
    assert cause in error["cause"]
    assert (list(channels), is_valid()) == (["first"], 0)

    path.write_text(receiver.toml("mended"))
    channels.reload(), channels.reload()
    assert (list(channels), is_valid()) == (["mended"], 1)
