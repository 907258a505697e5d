"""Each released RPC that takes an operation id, with the text that the release fingerprints.

Each is called with all its fields and with the fewest. The texts are stored, as hashes, for good:
never change one. The upgrade test holds them to the release, and test_fingerprints to this tree.
"""

import hashlib
from datetime import UTC, datetime, timedelta

from tests.support import make_media
from tests.support.deployment import put_parts
from tests.support.waiting import eventually
from tests.upgrade.people import PHOTO, current

BRIEFLY = timedelta(milliseconds=1)
JOBS = {
    ("approval", "inspect", "inspections"),
    ("approval", "preview", "previews"),
    ("community", "apply_community_terms", "quick"),
    ("community", "copy_playback", "playback"),
    ("community", "copy_poster", "quick"),
}


def wrong_fingerprints(people):
    """The meanings that are not what the operations tables hold."""
    stored = dict(
        people.sql(
            "SELECT operation_id, fingerprint FROM community.operations UNION ALL "
            "SELECT operation_id, fingerprint FROM approval.operations"
        )
    )
    return [
        meaning
        for operation_id, meaning in people.meanings.items()
        if stored.get(operation_id) != hashlib.sha256(meaning.encode()).digest()
    ]


def stored_jobs(people):
    query = "SELECT '{0}', task_name, queue_name FROM {0}.procrastinate_jobs"
    return set(people.sql(" UNION ".join(map(query.format, ("approval", "community")))))


def with_workers(people):
    """Needs an empty review queue. Returns an inspected video for `without_workers`."""
    _review(people, *_uploads(people))
    _reconcile(people)
    _communities(people)
    media = people.inspected()
    _posts(people, media, people.inspected())
    _announcements(people, media)
    _batches(people)
    people.community("opening", require_approval=True)
    video = people.inspected(make_media.clip(), filename="walk.mp4")
    eventually(lambda: not people.jobs())
    return video


def without_workers(people, video):
    """Leaves a job of each kind. Returns the uninspected media, and the post that waits."""
    uploaded = people.uploaded()
    people.ask("member", "RetrieveMedia", media_id=video.media_id)
    post = people.post("opening", video)
    people.community("opening", expected_version=1)
    for service, job in people.jobs():
        people.do("operator", "RetryJob", '["RetryJob","$job_id"]', service, job_id=job.job_id)
    return uploaded, post


def _uploads(people):
    people.do("member", "CreateUpload", '["CreateUpload","",0,"",[],"",[],""]')
    digest = hashlib.sha256(PHOTO).hexdigest()
    created = people.do(
        "member",
        "CreateUpload",
        rf'["CreateUpload","R\u00f6s.jpg",{len(PHOTO)},"A \"rose\"",["red","Garden"],'
        f'"support",["t-2","t-1"],"{digest}"]',
        filename="Rös.jpg",
        size_bytes=len(PHOTO),
        title='A "rose"',
        tags=["red", "Garden"],
        collection="support",
        references=["t-2", "t-1"],
        sha256=digest.upper(),
    )
    put_parts(created.parts, PHOTO)
    people.do(
        "member",
        "CompleteUpload",
        '["CompleteUpload","$media_id"]',
        media_id=created.media.media_id,
        wait=BRIEFLY,
    )
    return people.after_inspection(created.media), people.inspected()


def _review(people, first, second):
    def change(who, rpc, media, rest, **fields):
        meaning = f'["{rpc}","$media_id",$expected_version{rest}]'
        return people.do(who, rpc, meaning, **current(media), **fields).media

    claim = '["ClaimNextReview","support"]'
    first = people.do("reviewer", "ClaimNextReview", claim, collection="support").media
    verdict = {"decision": "REVIEW_DECISION_APPROVE", "note": "Fine"}
    first = change("reviewer", "ReviewMedia", first, ',"APPROVE","Fine"', **verdict)
    described = ',{"references":["t-3"],"tags":["b","a"],"title":"Rose"}'
    fields = {"title": "Rose", "tags": ["b", "a"], "references": ["t-3"]}
    first = change("tagger", "UpdateMedia", first, described, **fields)
    masked = {"update_mask": {"paths": ["tags"]}, "title": "Not in the mask"}
    first = change("tagger", "UpdateMedia", first, ',{"tags":[]}', **masked)
    change("librarian", "DeleteMedia", first, ',"Asked for"', reason="Asked for")

    second = people.do("reviewer", "ClaimNextReview", '["ClaimNextReview",""]').media
    second = change("reviewer", "StartReview", second, "")
    verdict = {"decision": "REVIEW_DECISION_REJECT"}
    second = change("reviewer", "ReviewMedia", second, ',"REJECT",""', **verdict)
    change("member", "DeleteMedia", second, ',""')


def _reconcile(people):
    people.do("operator", "Reconcile", '["Reconcile",false,0,""]')
    token = people.ask("operator", "Reconcile", repair=True, page_size=1).next_page_token
    meaning = '["Reconcile",true,1,"$page_token"]'
    people.do("operator", "Reconcile", meaning, repair=True, page_size=1, page_token=token)


def _communities(people):
    for name in ("garden", "refusing", "silent"):
        people.community(name)
    community = {"community_id": "club", "channel": "team"}
    meaning = '["PutCommunity","club","team","",false,"",0]'
    people.do("operator", "PutCommunity", meaning, community=community)
    link = "https://example.com/{post_id}"
    people.do(
        "operator",
        "PutCommunity",
        f'["PutCommunity","club","team","hall",true,"{link}",1]',
        community=community
        | {"destination": "hall", "require_approval": True, "post_url_template": link},
        expected_version=1,
    )


def _posts(people, media, other_media):
    def change(who, rpc, post, rest, **fields):
        meaning = f'["{rpc}","$post_id",$expected_version{rest}]'
        return people.do(who, rpc, meaning, **current(post), **fields).post

    where = {"community_id": "garden", "media_id": media.media_id}
    meaning = '["SubmitPost","garden","","$media_id","",false]'
    bare = people.do("member", "SubmitPost", meaning, **where).post
    content = {"text": "Café 🌹\n", "alt_text": "A rose", "has_posting_rights": True}
    meaning = r'["SubmitPost","garden","Caf\u00e9 \ud83c\udf39\n","$media_id","A rose",true]'
    post = people.do("member", "SubmitPost", meaning, **where, **content, wait=BRIEFLY).post

    masked = {"update_mask": {"paths": ["text", "has_posting_rights"]}, "alt_text": "Not in it"}
    bare = change("member", "EditPost", bare, ',{"has_posting_rights":false,"text":""}', **masked)
    edited = ',{"alt_text":"A rose","has_posting_rights":true,"media_id":"$media_id","text":"New"}'
    content |= {"text": "New", "media_id": other_media.media_id}
    bare = change("member", "EditPost", bare, edited, **content, wait=BRIEFLY)
    change("member", "DeletePost", people.until(bare, "SENT"), "")

    people.until(post, "SENT")
    named = {"post_id": post.post_id}

    def moderate(action, **fields):
        meaning = f'["ModeratePost","$post_id","{action}",{fields.get("expected_version", 0)}]'
        fields["action"] = f"MODERATION_ACTION_{action}"
        return people.do("moderator", "ModeratePost", meaning, **named | fields).post

    people.do("neighbour", "ReportPost", '["ReportPost","$post_id",""]', **named)
    post = moderate("DISMISS")
    people.do("neighbour", "ReportPost", '["ReportPost","$post_id","Spam"]', **named, reason="Spam")
    moderate("HIDE", **current(post))
    people.until(post, "RETRACTED")
    people.do("operator", "RetryRetraction", '["RetryRetraction","$post_id"]', **named)
    moderate("RESTORE")


def _announcements(people, media):
    def decide(rpc, post, rest, **fields):
        people.do("operator", rpc, f'["{rpc}","$post_id",{rest}]', post_id=post.post_id, **fields)

    def resolve(post, attempts, resolution, message_id=""):
        fields = {"resolution": f"RESOLUTION_{resolution}", "message_id": message_id}
        rest = f'{attempts},"{resolution}","{message_id}"'
        decide("ResolveAnnouncement", post, rest, expected_attempts=attempts, **fields)

    refused = people.until(people.post("refusing", media), "FAILED")
    decide("RetryAnnouncement", refused, "false,0")
    resolve(people.until(refused, "FAILED"), 2, "ABANDON")

    doubtful = people.until(people.post("silent", media), "UNKNOWN")
    risk = {"accept_duplicate_risk": True, "expected_attempts": 1, "wait": BRIEFLY}
    decide("RetryAnnouncement", doubtful, "true,1", **risk)
    resolve(people.until(doubtful, "UNKNOWN"), 2, "NOT_FOUND")
    resolve(people.until(doubtful, "UNKNOWN"), 3, "FOUND", "message-7")


def _batches(people):
    def retry(rest, **fields):
        rpc, end = "BatchRetryAnnouncements", datetime(2020, 1, 2, 3, 4, 5, 6000, UTC)
        meaning = f'["{rpc}",{rest},"2020-01-02 03:04:05.006000+00:00"]'
        people.do("operator", rpc, meaning, end_time=end, **fields)

    retry('"","",["FAILED"],null')
    retry('"","",["FAILED","UNKNOWN"],null', accept_duplicate_risk=True)
    retry(
        '"team","garden",["UNKNOWN"],"2020-01-01 00:00:00+00:00"',
        channel="team",
        community_id="garden",
        states=["DELIVERY_STATE_UNKNOWN"],
        start_time=datetime(2020, 1, 1, tzinfo=UTC),
        accept_duplicate_risk=True,
    )
