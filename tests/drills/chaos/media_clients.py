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

_GIVE_UP_SECONDS = 300


class MediaClients:
    def __init__(self, crowd):
        self._crowd = crowd
        self._journal = crowd.journal
        self._http = urllib3.PoolManager(maxsize=16, retries=False, timeout=30)
        # By media id.
        self.files = {}
        # (media id, the SHA-256 of what its link to the original gave)
        self.downloads = []

    def upload(self, random):
        """Returns whether the upload was completed."""
        crowd, uploader = self._crowd, random.choice(self._crowd.members)
        content, declared_sha256, file = make_file(random)
        create = self._journal.prepare(
            uploader,
            "CreateUpload",
            filename=f"{marker('filename')}.bin",
            size_bytes=len(content),
            title=marker("title"),
            tags=[marker("tag")],
            sha256=declared_sha256,
        )
        created, *_ = crowd.race(*[create] * random.choice([1, 1, 1, 2]))
        media_id = created.media.media_id
        self.files[media_id] = file
        if random.random() < 0.05:
            self._put(created.parts[:1], content)
            self._delete(uploader, created.media, created.media.version)
            return False
        complete = self._journal.prepare(
            uploader, "CompleteUpload", media_id=media_id, wait=timedelta(seconds=0.5)
        )
        give_up = time.monotonic() + _GIVE_UP_SECONDS
        while name_of(created.media, "state") == "UPLOADING":
            if self._put(created.parts, content) and any(
                crowd.race(*[complete] * random.choice([1, 1, 1, 2]))
            ):
                return True
            if self._journal.abandoned.wait(0.2):
                raise Abandoned
            assert time.monotonic() < give_up, f"the upload of {media_id} never ends"
            created = crowd.send(create)
        return False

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
            if reply and random.random() < 0.9:
                self._decide(claim.person, reply.media, random)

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
        self._crowd.send_carelessly(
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
