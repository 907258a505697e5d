"""Accounts for every object in both buckets, and for every object that should be there."""

from tests.drills.chaos.checker.custody import held_media
from tests.drills.chaos.checker.reviews import standing_of
from tests.drills.chaos.evidence import grouped

_INSPECTED = ("READY", "IN_REVIEW", "APPROVED", "REJECTED")


def nothing_left_over(evidence):
    posted, held = _posted_media(evidence), held_media(evidence)
    # A copy whose writer was killed stays on record until its deadline, and is then swept.
    recorded = {row.key for row in evidence.tables["community.copies"] if not row.retired}
    for stored in evidence.objects:
        media = evidence.media.get(stored.media_id)
        is_kept = media and not media.purged and stored.media_id in held
        # What the release purges without knowing of it is left to the daily reconciliation.
        by_the_release = media and media.purged and not media.purge_start_time
        is_left = by_the_release and _kind(stored.key) == "thumbnail"
        if (is_kept or is_left) and stored.service == "approval":
            continue
        if not media or media.state == "DELETED":
            yield f"the {stored.service} bucket still has {stored.key}"
        elif stored.service == "community" and not (
            stored.media_id in posted and stored.key in recorded
        ):
            yield f"the community bucket has {stored.key}, which no post needs"
    for media_id in evidence.with_loose_parts:
        if evidence.media[media_id].state == "DELETED":
            yield f"the approval bucket still has uploaded parts of {media_id}"


def nothing_missing(evidence):
    objects = grouped(evidence.objects, "media_id")
    copies = {row.media_id: row for row in evidence.tables["community.media_states"]}
    posted = _posted_media(evidence)
    for media_id, media in evidence.media.items():
        if media.state in ("UPLOADING", "DELETED"):
            continue
        own = {_kind(o.key): o.sha256 for o in objects[media_id] if o.service == "approval"}
        if own.get("originals") != evidence.files[media_id].sha256:
            yield f"media {media_id} is {media.state}, and its original is missing or altered"
        if media.state in _INSPECTED and "posters" not in own:
            yield f"media {media_id} has no poster"
        if media.state in _INSPECTED and media.trimmed is not None and "thumbnail" not in own:
            yield f"media {media_id} has no thumbnail"
        if media.preview_recipe and "previews" not in own:
            yield f"media {media_id} names a preview that is not there"
        if media_id in posted:
            copied = {o.key: o.sha256 for o in objects[media_id] if o.service == "community"}
            for area, column in (("posters", "poster_key"), ("previews", "playback_key")):
                copy = copied.get(getattr(copies.get(media_id), column, None))
                if not copy or copy != own.get(area):
                    yield f"media {media_id} is posted without a true copy from {area}"
    for media_id, sha256 in evidence.downloads:
        if sha256 != evidence.files[media_id].sha256:
            yield f"a download of {media_id} gave other bytes than were uploaded"


def _kind(key):
    return "thumbnail" if ".thumbnail" in key else key.split("/")[0]


def _posted_media(evidence):
    attached = {file.media_id for file in evidence.tables["community.attachments"]}
    return {
        media_id
        for media_id in attached & evidence.media.keys()
        if evidence.media[media_id].state != "DELETED"
        and standing_of(evidence, media_id) != "REJECTED"
    }
