import os
import time
from pathlib import Path

import pytest

from community_svc.channels import load_channels
from tests.support.channel_journey import travel


@pytest.mark.timeout(900)
@pytest.mark.parametrize("room", os.environ["WAYBILL_REAL_ROOMS"].split())
def test_a_real_room_takes_every_call(room):
    name, _, destination = room.partition("=")
    channels = load_channels(Path(os.environ["WAYBILL_REAL_CHANNELS"]), send_timeout_seconds=30)
    travel(channels[name], destination, wait=time.sleep)
