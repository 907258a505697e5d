"""What people do with media. Each method is one action, chosen and shaped by `random`."""

import hashlib
import time
from contextlib import suppress
from datetime import timedelta

import urllib3

from tests.drills.chaos.crowd import version_of
from tests.drills.chaos.files import make_file
from tests.drills.chaos.journal import Abandoned, name_of
from tests.drills.chaos.markers import marker
from tests.support.waiting import eventually

_GIVE_UP_SECONDS = 300
_TRIES = 20
_DECIDED = ("APPROVED", "REJECTED")


class MediaClients:
    def __init__(self, crowd):
        self._crowd = crowd
        self._journal = crowd.journal
        self._http = urllib3.PoolManager(maxsize=16, retries=False, timeout=30)
        # By media id.
        self.files = {}
        # (media id, the SHA-256 of what its link to the original gave)
        self.downloads = []
        self._holds_to_release = []

    def upload(self, random):
        """Returns whether the upload was completed."""
        uploader, fields = random.choice(self._crowd.members), {}
        if self._journal.upgraded:
            own = [m for m in self._crowd.media.recent(12) if m.uploader_id == uploader.actor_id]
            if own and random.random() < 0.25:
                fields["replaces_media_id"] = random.choice(own).media_id
            elif random.random() < 0.25:
                fields["collection"] = "four-eyes"
        return bool(self.upload_as(uploader, random, gives_up=random.random() < 0.05, **fields))

    def upload_as(self, uploader, random, *, kind=None, gives_up=False, **fields):
        """The media, as it was last seen, or None if the upload was given up or refused."""
        crowd = self._crowd
        content, declared_sha256, file = make_file(random, kind)
        create = self._journal.prepare(
            uploader,
            "CreateUpload",
            filename=f"{marker('filename')}.bin",
            size_bytes=len(content),
            title=marker("title"),
            tags=[marker("tag")],
            sha256=declared_sha256,
            **fields,
        )
        created, *_ = crowd.race(*[create] * random.choice([1, 1, 1, 2]))
        if not created:
            return None
        media_id = created.media.media_id
        self.files[media_id] = file
        if gives_up:
            self._put(created.parts[:1], content)
            self._delete(uploader, created.media, created.media.version)
            return None
        complete = self._journal.prepare(
            uploader, "CompleteUpload", media_id=media_id, wait=timedelta(seconds=0.5)
        )
        give_up = time.monotonic() + _GIVE_UP_SECONDS
        while created and name_of(created.media, "state") == "UPLOADING":
            if self._put(created.parts, content):
                for reply in filter(None, crowd.race(*[complete] * random.choice([1, 1, 1, 2]))):
                    return reply.media
            if self._journal.abandoned.wait(0.2):
                raise Abandoned
            assert time.monotonic() < give_up, f"the upload of {media_id} never ends"
            created = crowd.send(create)
        return None

    def look(self, random):
        if media := self._crowd.media.pick(random, recent=5):
            rpc = random.choice(["GetMedia", "GetMedia", "RetrieveMedia"])
            self._crowd.ask(self._crowd.librarian, rpc, media_id=media.media_id)

    def review(self, random):
        crowd, claims = self._crowd, []
        if random.random() < 0.6:
            claims.append(self._journal.prepare(crowd.newcomer("reviewer"), "ClaimNextReview"))
        elif media := crowd.media.pick(random, recent=5):
            target = {"media_id": media.media_id, "expected_version": version_of(media, random)}
            claims += [
                self._journal.prepare(crowd.newcomer("reviewer"), "StartReview", **target)
                for _ in range(2)
            ]
        for claim, reply in zip(claims, crowd.race(*claims) if claims else [], strict=True):
            # Some reviewers walk away, and their claims lapse.
            if reply and random.random() < 0.85:
                self._decide(claim.person, reply.media, random)
            elif reply and self._journal.upgraded and random.random() < 0.5:
                crowd.ask(claim.person, "ReleaseReview", **_target(reply.media))

    def reopen(self, random):
        if decided := [m for m in self._crowd.media.recent(12) if name_of(m, "state") in _DECIDED]:
            self.take_back(random.choice(decided))

    def take_back(self, media):
        librarian = self._crowd.newcomer("librarian")
        self._crowd.ask(librarian, "ReopenReview", **_target(media), reason=marker("note"))

    def approve_for_sure(self, media):
        """Returns whether it got there: the crowd may reject or delete it first."""
        for _ in range(_TRIES):
            media, reviewer = self.fresh(media), self._crowd.newcomer("reviewer")
            if (state := name_of(media, "state")) in (*_DECIDED, "DELETED"):
                return state == "APPROVED"
            if claim := self._crowd.ask(reviewer, "StartReview", **_target(media)):
                decision = {"decision": "REVIEW_DECISION_APPROVE", **_target(claim.media)}
                self._crowd.ask(reviewer, "ReviewMedia", **decision)
            else:
                time.sleep(0.3)
        return False

    def delete_for_sure(self, media):
        while name_of(media := self.fresh(media), "state") != "DELETED":
            self._delete(self._crowd.newcomer("librarian"), media, media.version)

    def fresh(self, media):
        """As it is once its inspection has ended."""

        def inspected():
            asked = {"media_id": media.media_id, "show_deleted": True}
            now = self._crowd.ask(self._crowd.librarian, "GetMedia", **asked).media
            return name_of(now, "state") != "UPLOADED" and now

        return eventually(inspected, _GIVE_UP_SECONDS, interval=0.3)

    def hold(self, random):
        if random.random() < 0.1:
            self.place_hold(uploader_id=random.choice(self._crowd.members).actor_id)
        elif media := self._crowd.media.pick(random, recent=4):
            self.place_hold(media_id=media.media_id, for_good=random.random() < 0.2)

    def place_hold(self, *, for_good=False, **subject):
        custodian = self._crowd.newcomer("custodian")
        reply = self._crowd.ask(custodian, "PlaceHold", **subject, reason=marker("note"))
        if reply and not for_good:
            self._holds_to_release.append(reply.hold.hold_id)

    def release_hold(self, random):
        with suppress(IndexError):
            hold_id = self._holds_to_release.pop(0)
            self._crowd.ask(self._crowd.newcomer("custodian"), "ReleaseHold", hold_id=hold_id)

    def read_series(self):
        seen = self._crowd.media
        for series_id in {each.series_id for each in seen.recent(len(seen.ids)) if each.cut > 1}:
            self._crowd.ask(self._crowd.librarian, "GetSeries", series_id=series_id)

    def retitle(self, random):
        if media := self._crowd.media.pick(random, recent=5):
            self._crowd.send_carelessly(
                random,
                lambda: self._journal.prepare(
                    self._crowd.newcomer("tagger"),
                    "UpdateMedia",
                    media_id=media.media_id,
                    expected_version=version_of(media, random),
                    title=marker("title"),
                ),
            )

    def retry_inspection(self, random):
        failed = [each for each in self._crowd.media.recent(50) if each.failure_reason]
        if failed:
            target = {"media_id": random.choice(failed).media_id}
            self._crowd.send_carelessly(
                random,
                lambda: self._journal.prepare(
                    self._crowd.newcomer("operator"), "RetryInspection", **target
                ),
            )

    def delete(self, random):
        if media := self._crowd.media.pick(random, recent=4):
            self._delete(self._crowd.newcomer("librarian"), media, version_of(media, random))

    def download(self, random):
        if not (media := self._crowd.media.pick(random, recent=20)):
            return
        reply = self._crowd.ask(
            self._crowd.newcomer("librarian"),
            "DownloadMedia",
            media_id=media.media_id,
            rendition="RENDITION_ORIGINAL",
        )
        with suppress(urllib3.exceptions.HTTPError):
            if reply and (got := self._http.request("GET", reply.link.url)).status == 200:
                self.downloads.append((media.media_id, hashlib.sha256(got.data).hexdigest()))

    def _decide(self, reviewer, media, random):
        replies = self._crowd.send_carelessly(
            random,
            lambda: self._journal.prepare(
                reviewer,
                "ReviewMedia",
                media_id=media.media_id,
                expected_version=media.version,
                decision="REVIEW_DECISION_" + ("APPROVE" if random.random() < 0.85 else "REJECT"),
                note=marker("note"),
            ),
        )
        for reply in filter(None, replies):
            signers = [each.reviewer_id for each in reply.media.sign_offs]
            if name_of(reply.media, "state") == "READY" and reviewer.actor_id in signers:
                # One person must not give both approvals.
                again = self._crowd.ask(reviewer, "StartReview", **_target(reply.media))
                if again:
                    self._decide(reviewer, again.media, random)

    def _delete(self, person, media, version):
        target = {"media_id": media.media_id, "expected_version": version}
        self._crowd.ask(person, "DeleteMedia", **target, reason=marker("note"))

    def _put(self, parts, content):
        """Whether the store acknowledged them all."""
        try:
            return all(
                self._http.request(
                    "PUT", part.link.url, body=content[part.offset : part.offset + part.size_bytes]
                ).status
                == 200
                for part in parts
            )
        except urllib3.exceptions.HTTPError:
            return False


def _target(media):
    return {"media_id": media.media_id, "expected_version": media.version}
