"""What operators and custodians do in the midst of the faults."""

import time

from tests.drills.chaos.communities import COMMUNITIES
from tests.drills.chaos.journal import GUEST, Person
from tests.drills.chaos.markers import marker


def pause_channel(tenant, channel, random):
    crowd = tenant.crowd
    operator = crowd.newcomer("operator")
    crowd.ask(operator, "PauseChannel", channel=channel)
    # So that the pause has something to hold, however rare the channel's posts are.
    community_id = next(
        name
        for name, terms in COMMUNITIES.items()
        if terms.allow_text_only and channel in terms.channels
    )
    tenant.posts.post(random, random.choice(crowd.members), community_id, [])
    time.sleep(random.uniform(1, 3))
    crowd.ask(operator, "ResumeChannel", channel=channel)


def erase_a_guest(tenant, random, *, held):
    """The crowd sees the guest's media and posts too, so it acts for and on them to the end."""
    crowd = tenant.crowd
    guest = Person(crowd.tenant_id, f"{GUEST}{random.getrandbits(48):012x}", "member")
    media = tenant.media.upload_as(guest, random, kind="photo")
    # The crowd may delete it first, and then the guest has only words to post.
    media_ids = [tenant.media.fresh(media).media_id] if media else []
    for community_id, terms in COMMUNITIES.items():
        if terms.allow_text_only:
            tenant.posts.post(random, guest, community_id, random.choice([[], media_ids]))
        elif media_ids:
            tenant.posts.post(random, guest, community_id, media_ids)
    if post := crowd.posts.pick(random, recent=30):
        crowd.ask(guest, "ReportPost", post_id=post.post_id, reason=marker("note"))
    if held and media:
        subject = random.choice([{"uploader_id": guest.actor_id}, {"media_id": media.media_id}])
        tenant.media.place_hold(**subject)
    time.sleep(random.uniform(0, 1))
    crowd.journal.banish(guest)
    custodian = crowd.newcomer("custodian")
    crowd.race(
        *(
            crowd.journal.prepare(custodian, "EraseActor", service, actor_id=guest.actor_id)
            for service in ("approval", "community")
        )
    )


def hold_against_a_purge(tenant, random):
    """One hold comes before a deletion, and the other races the purge."""
    for in_time in (True, False):
        uploader = random.choice(tenant.crowd.members)
        if not (media := tenant.media.upload_as(uploader, random, kind="photo")):
            continue
        if in_time:
            tenant.media.place_hold(media_id=media.media_id, for_good=True)
        tenant.media.delete_for_sure(media)
        if not in_time:
            time.sleep(random.uniform(0.5, 2.5))
            tenant.media.place_hold(media_id=media.media_id)


def reopen_an_approval(tenant, random):
    """Of a second cut that needs two sign-offs, and has a post behind a gate."""
    uploader, media = random.choice(tenant.crowd.members), tenant.media
    first = media.upload_as(uploader, random, kind="photo", collection="four-eyes")
    cut = first and media.upload_as(
        uploader, random, kind="photo", replaces_media_id=first.media_id
    )
    if cut and media.approve_for_sure(cut):
        tenant.posts.post(random, uploader, "gated-mirrored", [cut.media_id])
        time.sleep(random.uniform(0, 1))
        media.take_back(media.fresh(cut))
