"""The steps of a random history of uploads, reviews and deletions."""

from collections import defaultdict
from types import SimpleNamespace
from uuid import UUID

import urllib3
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from shared.jobs.queue import Job
from tests.support.approval import PHOTO, pages
from tests.support.deployment import put_parts
from tests.support.traces import exhaust
from tests.unit.models.comparison import (
    Comparison,
    assert_shows,
    drifts,
    now_and_then,
    pick,
    picks,
)
from tests.unit.models.specification import people

EVERYONE = people(
    member1="member",
    member2="member viewer",
    reviewer1="reviewer",
    reviewer2="reviewer member",
    librarian="librarian",
    tagger="tagger",
    viewer="viewer",
    operator="operator",
    custodian="custodian",
)
# The first of them tries what only an erased person could have done.
BY_NAME = defaultdict(lambda: EVERYONE[0], {who.name: who for who in EVERYONE})
WORDS = ["cairn", "fjord", "lichen"]
NO_PHOTO = b"x" * len(PHOTO)

strangers = now_and_then(EVERYONE)
reviewers = st.sampled_from([BY_NAME["reviewer1"], BY_NAME["reviewer2"]])
words = st.lists(st.sampled_from(WORDS), max_size=2, unique=True)
titles = words.map(" ".join)
uploads = st.fixed_dictionaries(
    {
        "who": st.sampled_from([who for who in EVERYONE if who.has("member")]),
        "collection": st.sampled_from(["", "support"]),
        "title": titles,
        "tags": words,
    }
)


class ApprovalMachine(Comparison):
    RESOURCE = "media"
    EVENT = ("type", "actor_id", "old_state", "new_state", "version")

    def __init__(self, model, desk, seen):
        super().__init__(model, desk.tenant, EVERYONE, seen)
        self.desk = desk
        self.parts = {}

    def choose(self, index, *states):
        return pick(index, self.model.having(*states), self.model.media.values())

    def change_media(self, who, rpc, media, drift, **fields):
        version = max(media.version + drift, 1)
        self.change(who, rpc, media_id=media.id, expected_version=version, **fields)

    def compare(self, who, rpc, fields):
        reply = super().compare(who, rpc, fields)
        if reply and rpc == "CreateUpload":
            media = self.model.media[reply.media.media_id]
            assert len(reply.parts) == (media.state == "UPLOADING" and media.is_photo is None)
            self.parts.setdefault(media.id, reply.parts)
        return reply

    def send(self, media, is_photo):
        if media.state == "UPLOADING":
            put_parts(self.parts[media.id], PHOTO if is_photo else NO_PHOTO)
            media.is_photo = is_photo
        elif media.state not in ("DELETED", "FAILED"):
            late = urllib3.request("PUT", self.parts[media.id][0].link.url, body=NO_PHOTO)
            assert late.status == 404

    def inspect(self, media):
        if any(event[0] == "UPLOAD_COMPLETED" for event in media.trail):
            self.desk.jobs.inspect(Job(self.desk.tenant.id, UUID(media.id)))
            self.model.inspect(media)

    @initialize(first=uploads, second=uploads)
    def start_with_a_library_and_a_queue(self, first, second):
        self.upload(first, steps=3, is_photo=True)
        self.decide(0, BY_NAME["reviewer1"], True, 0, "APPROVE", note="")
        self.download(0, stranger=None)
        self.upload(second, steps=3, is_photo=True)
        self.upload(second, steps=3, is_photo=False)

    @rule(upload=uploads, steps=st.integers(0, 3), is_photo=st.sampled_from([True, True, False]))
    def upload(self, upload, steps, is_photo):
        reply = self.change(rpc="CreateUpload", size_bytes=len(PHOTO), **upload)
        media = self.model.media[reply.media.media_id]
        if steps > 0:
            self.send(media, is_photo)
        if steps > 1:
            self.change(upload["who"], "CompleteUpload", media_id=media.id)
        if steps > 2:
            self.inspect(media)

    @rule(index=picks, stranger=strangers, is_photo=st.sampled_from([None, True, False]))
    def finish_an_upload(self, index, stranger, is_photo):
        media = self.choose(index, "UPLOADING", "FAILED")
        if is_photo is not None:
            self.send(media, is_photo)
        self.change(stranger or BY_NAME[media.uploader], "CompleteUpload", media_id=media.id)

    @rule(index=picks)
    def run_an_inspection_perhaps_again(self, index):
        self.inspect(self.choose(index, "UPLOADED"))

    @rule(index=picks, stranger=strangers)
    def retry_an_inspection(self, index, stranger):
        media = self.choose(index, "FAILED")
        self.change(stranger or BY_NAME["operator"], "RetryInspection", media_id=media.id)

    @rule(index=picks, who=reviewers, stranger=strangers, drift=drifts)
    def start_a_review(self, index, who, stranger, drift):
        media = self.choose(index, "READY", "IN_REVIEW")
        self.change_media(stranger or who, "StartReview", media, drift)

    @rule(who=reviewers, stranger=strangers, collection=st.sampled_from(["", "", "support"]))
    def claim_the_next(self, who, stranger, collection):
        self.change(stranger or who, "ClaimNextReview", collection=collection)

    @rule(
        index=picks,
        who=reviewers,
        claim_first=st.booleans(),
        drift=drifts,
        decision=st.sampled_from(["APPROVE", "APPROVE", "REJECT"]),
        note=titles,
    )
    def decide(self, index, who, claim_first, drift, decision, note):
        media = self.choose(index, "IN_REVIEW", *["READY"] * claim_first)
        if claim_first:
            self.change_media(who, "StartReview", media, 0)
        decision = f"REVIEW_DECISION_{decision}"
        self.change_media(who, "ReviewMedia", media, drift, decision=decision, note=note)

    @rule(
        index=picks,
        stranger=strangers,
        drift=drifts,
        paths=st.sampled_from([["title"], ["tags"], ["title", "tags"]]),
        title=titles,
        tags=words,
    )
    def update(self, index, stranger, drift, paths, title, tags):
        values = {name: {"title": title, "tags": tags}[name] for name in paths}
        who, media = stranger or BY_NAME["tagger"], self.choose(index, "APPROVED", "IN_REVIEW")
        self.change_media(who, "UpdateMedia", media, drift, update_mask={"paths": paths}, **values)

    @rule(index=picks, stranger=strangers)
    def download(self, index, stranger):
        fields = {"media_id": self.choose(index, "APPROVED").id, "rendition": "RENDITION_ORIGINAL"}
        if reply := self.compare(stranger or BY_NAME["librarian"], "DownloadMedia", fields):
            assert urllib3.request("GET", reply.link.url).data == PHOTO

    @precondition(lambda self: len(self.model.media) - len(self.model.having("DELETED")) > 1)
    @rule(index=picks, stranger=strangers, drift=drifts)
    def delete(self, index, stranger, drift):
        media = self.choose(index)
        self.change_media(stranger or BY_NAME[media.uploader], "DeleteMedia", media, drift)

    @rule(index=picks)
    def let_a_deadline_pass(self, index):
        media = self.choose(index, "UPLOADING", "IN_REVIEW", "DELETED")
        self.desk.sql(
            """UPDATE media
               SET (upload_expire_time, claim_expire_time, purge_time, postponed_purge_time) = (
                   upload_expire_time - ago, claim_expire_time - ago, purge_time - ago,
                   postponed_purge_time - ago)
               FROM (SELECT interval '1 year' AS ago) AS shift WHERE media_id = %s""",
            media.id,
        )
        self.desk.sweep()
        self.model.pass_every_deadline_of(media)
        if media.purged:
            assert self.desk.remains(SimpleNamespace(media_id=media.id)) == []

    @precondition(Comparison.may_erase)
    @rule(who=st.sampled_from(EVERYONE[:5]))
    def erase(self, who):
        self.release_every_hold()
        erasure_id, pseudonym = self.begin_erasure(who, self.desk.sql)
        exhaust(self.desk.parts.eraser.run_once)
        self.desk.sweep()
        exhaust(self.desk.parts.eraser.run_once)
        self.model.erase(who.name, pseudonym)
        self.assert_erased(who, erasure_id)

    def release_every_hold(self):
        for hold in self.model.holds:
            self.change(BY_NAME["custodian"], "ReleaseHold", hold_id=hold.id)

    @rule(index=picks, who=st.sampled_from(EVERYONE))
    def read(self, index, who):
        media = self.choose(index)
        self.compare(who, "GetMedia", {"media_id": media.id})
        if who.has("member reviewer librarian tagger"):
            listed = pages(self.actors[who].ListMedia, page_size=3)
            expected = [media.id for media in self.model.listed_for(who)]
            assert [shown.media_id for page in listed for shown in page.media] == expected

    @invariant()
    def rows_search_and_feed_agree_with_the_model(self):
        who = BY_NAME["librarian"]
        listed = self.actors[who].ListMedia(page_size=200).media
        for shown, media in zip(listed, self.model.listed_for(who), strict=True):
            assert_shows(shown, media.as_shown_to(who))
        word = WORDS[len(self.history) % len(WORDS)]
        found = self.actors[BY_NAME["viewer"]].SearchMedia(query=word).media
        assert {shown.media_id for shown in found} == self.model.found_by(word)
        trails = {media.id: media.trail for media in self.model.media.values()}
        self.assert_feed_tells(self.operator.ListMediaEvents, trails)
