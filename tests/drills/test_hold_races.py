"""A hold races a purge a hundred times, while the processes of both are killed."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import urllib3
from minio import Minio

from tests.support.approval import PHOTO, at_version
from tests.support.calls import APPROVAL, Refusal, new_id
from tests.support.deployment import Deployment, upload
from tests.support.stack import running_stack
from tests.support.waiting import eventually
from waybill.v1.media_approval_pb2 import MEDIA_EVENT_TYPE_PURGED

RACES, KILLS = 100, 7
POLL_SECONDS = 0.05
SETTINGS = {"WAYBILL_RETENTION_SECONDS": 0, "WAYBILL_POLL_SECONDS": POLL_SECONDS}


def until_answered(call, **fields):
    """The reply, or the reason of a refusal that is no outage."""
    operation_id = new_id()

    def answer():
        try:
            return call(**fields, operation_id=operation_id)
        except Refusal as refusal:
            return refusal.reason not in (None, "UNAVAILABLE", "OVERLOADED") and refusal.reason

    return eventually(answer, timeout=120)


def test_a_hold_is_either_refused_or_keeps_every_byte():
    with (
        running_stack(SETTINGS) as stack,
        closing(Deployment(stack.community, stack.approval, stack.inbox, stack.jwt_secret)) as it,
        ThreadPoolExecutor(4) as pool,
    ):
        staff = it.tenant().actor("member", "custodian", "operator")
        everything = list(pool.map(lambda _: upload(staff, PHOTO), range(RACES)))
        chance, holds = random.Random(1), {}

        def race(media, head_start):
            until_answered(staff.DeleteMedia, **at_version(media))
            time.sleep(head_start)
            holds[media.media_id] = until_answered(
                staff.PlaceHold, media_id=media.media_id, reason="Case"
            )

        for number in range(KILLS):
            batch = everything[number::KILLS]
            races = pool.map(race, batch, [chance.uniform(0, 6 * POLL_SECONDS) for _ in batch])
            time.sleep(chance.uniform(0.1, 0.4))
            stack.restart("approval_api" if number % 3 == 2 else "approval_worker")
            list(races)

        outcomes = Counter(reply if isinstance(reply, str) else "held" for reply in holds.values())
        print(outcomes)
        assert set(outcomes) == {"held", "PURGE_BEGUN"}
        eventually(lambda: staff.at(APPROVAL).GetQueueStats().awaiting_purge == outcomes["held"])

        s3 = stack.s3
        store = Minio(s3["endpoint"], s3["access_key"], s3["secret_key"], secure=False)
        keys = [each.object_name for each in store.list_objects("waybill-approval", recursive=True)]
        for media_id, reply in holds.items():
            areas = sorted({key.partition("/")[0] for key in keys if media_id in key})
            last = staff.ListMediaEvents(media_id=media_id).events[-1]
            if reply == "PURGE_BEGUN":
                assert (areas, last.type) == ([], MEDIA_EVENT_TYPE_PURGED)
            else:
                assert {"originals", "posters"} <= set(areas)
                link = staff.DownloadHeldMedia(media_id=media_id).link
                assert urllib3.request("GET", link.url).data == PHOTO
