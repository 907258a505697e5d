import itertools
import uuid
from datetime import UTC, datetime

import pytest

from community_svc.channels import File, Message, load_channels
from tests.support.discord_server import DiscordServer
from tests.support.slack_server import SlackServer
from tests.support.synapse import Synapse
from tests.support.telegram_server import TelegramServer
from tests.support.tencent_server import TencentServer
from tests.support.webhook_receiver import WebhookReceiver


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    with Synapse(tmp_path_factory.mktemp("synapse")) as server:
        yield server


@pytest.fixture
def tencent():
    with TencentServer() as server:
        yield server


@pytest.fixture
def slack():
    with SlackServer() as server:
        yield server


@pytest.fixture
def discord():
    with DiscordServer() as server:
        yield server


@pytest.fixture
def telegram():
    with TelegramServer() as server:
        yield server


@pytest.fixture
def receiver():
    with WebhookReceiver(deduplicate=True) as server:
        yield server


@pytest.fixture
def adapter_from(tmp_path):
    """Builds the one channel in a configuration, as a newly started worker would."""

    def build(toml, timeout=60):
        path = tmp_path / "channels.toml"
        path.write_text(toml)
        [channel] = load_channels(path, timeout).values()
        return channel.adapter

    return build


@pytest.fixture
def announcement():
    serials = itertools.count(1)

    def build(destination, alt_text="A grey heron in shallow water", poster=None, **fields):
        defaults = {
            "post_id": uuid.uuid4(),
            "revision": 1,
            "community_id": "birds",
            "author_id": "member-1",
            "text": "A heron at dawn",
            "files": (File("photo", alt_text, 900, 40, 30, poster),),
            "post_url": "https://example.com/posts/1",
            "create_time": datetime.now(UTC),
            "serial": next(serials),
        }
        return Message(destination=destination, **defaults | fields)

    return build
