"""One tenant of the MediaApproval service as its contract describes it, in memory."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar

from tests.unit.models.specification import Model, Refused, require

STAFF = "reviewer librarian tagger"


@dataclass
class Media:
    id: str
    uploader: str
    collection: str
    title: str
    tags: list
    state: str = ""
    version: int = 0
    # None until its part is sent.
    is_photo: bool | None = None
    failure: str = ""
    reviewer: str = ""
    claim_lapsed: bool = False
    note: str = ""
    signers: list = field(default_factory=list)
    reopened_from: str = ""
    series: str = ""
    cut: int = 1
    overdue: bool = False
    purged: bool = False
    trail: list = field(default_factory=list)

    def record(self, event, actor, state=None, *, bump=True):
        old, self.state = self.state, state or self.state
        self.version += bump
        self.trail.append((event, actor, old, self.state, self.version))
        return self

    def fail(self, reason):
        self.failure = reason
        self.record("FAILED", "", "FAILED")

    def visible_to(self, who):
        return self.state != "DELETED" and (
            who.has(STAFF)
            or (who.has("member") and who.name == self.uploader)
            or (who.has("viewer") and self.state == "APPROVED")
        )

    def as_shown_to(self, who):
        shown = {"media_id": self.id, "state": self.state, "version": self.version}
        involved = who.has(STAFF) or who.name == self.uploader
        reviewer, note = (self.reviewer, self.note) if involved else ("", "")
        shown |= {"uploader_id": self.uploader, "reviewer_id": reviewer}
        if self.state == "DELETED" or who.has("operator"):
            return shown | {"title": "", "tags": [], "review_note": "", "poster.url": ""}
        shown |= {"series_id": self.series, "cut": self.cut, "reopened_from": self.reopened_from}
        shown |= {"sign_offs.reviewer_id": self.signers if involved else []}
        shown |= {"title": self.title, "tags": self.tags, "review_note": note}
        return shown | {"collection": self.collection, "failure_reason": self.failure}


class ApprovalModel(Model):
    ROLES: ClassVar = {
        "CreateUpload": "member",
        "CompleteUpload": "member",
        "GetMedia": f"member viewer {STAFF}",
        "StartReview": "reviewer",
        "ClaimNextReview": "reviewer",
        "ReviewMedia": "reviewer",
        "UpdateMedia": STAFF,
        "DownloadMedia": "viewer librarian",
        "DeleteMedia": "member librarian",
        "RetryInspection": "operator",
    }

    def __init__(self):
        super().__init__()
        self.media, self.holds = {}, []
        # By collection: the approvals that it needs, and whether it forbids self-review.
        self.rules = defaultdict(lambda: (1, False))

    def call(self, who, rpc, fields, created_id):
        media, replayed = super().call(who, rpc, fields, created_id)
        if media is None:
            # A claim that finds nothing uses up no id.
            del self._operations[who, fields["operation_id"]]
        return media, replayed

    def having(self, *states):
        return [media for media in self.media.values() if media.state in states]

    def CreateUpload(self, who, collection, title, tags, size_bytes):
        media = self.media[self.created_id] = Media(
            self.created_id, who.name, collection, title, tags, series=self.created_id
        )
        return media.record("UPLOAD_CREATED", who.name, "UPLOADING")

    def CompleteUpload(self, who, media_id):
        media = self.GetMedia(who, media_id)
        require(media.uploader == who.name, "MEDIA_NOT_FOUND")
        require(media.failure != "UPLOAD_EXPIRED", "INVALID_TRANSITION", state="FAILED")
        if media.state == "UPLOADING":
            require(media.is_photo is not None, "UPLOAD_INCOMPLETE", missing_parts=1)
            media.record("UPLOAD_COMPLETED", who.name, "UPLOADED")
        return media

    def GetMedia(self, who, media_id):
        require(self.media[media_id].visible_to(who), "MEDIA_NOT_FOUND")
        return self.media[media_id]

    def StartReview(self, who, media_id, expected_version):
        media = self.GetMedia(who, media_id)
        if (media.state, media.reviewer) == ("IN_REVIEW", who.name):
            media.claim_lapsed = False
            return media
        check(media, expected_version, "IN_REVIEW", "READY")
        self._check_reviewer(media, who)
        require(_is_unclaimed(media), "REVIEW_CLAIMED", reviewer_id=media.reviewer)
        return _claim(media, who)

    def ClaimNextReview(self, who, collection):
        for media in self.media.values():
            if _is_unclaimed(media) and collection in ("", media.collection):
                with suppress(Refused):
                    self._check_reviewer(media, who)
                    return _claim(media, who)
        return None

    def ReviewMedia(self, who, media_id, expected_version, decision, note):
        media = self.GetMedia(who, media_id)
        check(media, expected_version, "IN_REVIEW")
        require(media.reviewer == who.name, "REVIEW_CLAIMED", reviewer_id=media.reviewer)
        self._check_reviewer(media, who)
        verdict = "APPROVED" if decision.endswith("APPROVE") else "REJECTED"
        if verdict == "APPROVED":
            media.signers = [*(name for name in media.signers if name != who.name), who.name]
            if len(media.signers) < self.rules[media.collection][0]:
                media.reviewer = ""
                return media.record("SIGNED_OFF", who.name, "READY")
        media.note, media.reopened_from = note, ""
        return media.record(verdict, who.name, verdict)

    def _check_reviewer(self, media, who):
        needed, not_own = self.rules[media.collection]
        require(not (not_own and who.name == media.uploader), "SELF_REVIEW_FORBIDDEN")
        require(who.name not in media.signers or len(media.signers) >= needed, "ALREADY_SIGNED_OFF")

    def UpdateMedia(self, who, media_id, expected_version, update_mask, **values):
        media = self.GetMedia(who, media_id)
        check(media, expected_version)
        vars(media).update({name: values[name] for name in update_mask["paths"]})
        return media.record("UPDATED", who.name)

    def DownloadMedia(self, who, media_id, rendition):
        """Of the original."""
        require(who.has("librarian"), "PERMISSION_DENIED")
        media = self.GetMedia(who, media_id)
        require(media.state == "APPROVED", "NOT_DOWNLOADABLE", state=media.state)
        return media.record("DOWNLOADED", who.name, bump=False)

    def DeleteMedia(self, who, media_id, expected_version):
        media = self.GetMedia(who, media_id)
        require(who.has("librarian") or who.name == media.uploader, "PERMISSION_DENIED")
        check(media, expected_version)
        return media.record("DELETED", who.name, "DELETED")

    def RetryInspection(self, who, media_id):
        media = self.media[media_id]
        require(media.state != "DELETED", "MEDIA_NOT_FOUND")
        _check_state(media, "FAILED")
        require(media.failure != "UPLOAD_EXPIRED", "ORIGINAL_MISSING", failure_reason=media.failure)
        media.failure = ""
        return media.record("UPLOAD_COMPLETED", who.name, "UPLOADED")

    def listed_for(self, who):
        newest_first = reversed(self.media.values())
        return [
            media
            for media in newest_first
            if media.visible_to(who) and (who.has(STAFF) or who.name == media.uploader)
        ]

    def found_by(self, word):
        current = {media.series: media for media in self.having("APPROVED")}.values()
        return {media.id for media in current if word in [*media.title.split(), *media.tags]}

    def inspect(self, media):
        if media.state == "UPLOADED" and media.is_photo:
            media.record("INSPECTED", "", "READY")
        elif media.state == "UPLOADED":
            media.fail("UNSUPPORTED_FORMAT")

    def erase(self, name, pseudonym):
        for media in self.media.values():
            if media.uploader == name:
                if media.state != "DELETED":
                    media.record("DELETED", "", "DELETED")
                self.pass_every_deadline_of(media)
                media.uploader = pseudonym
            if (media.state, media.reviewer) == ("IN_REVIEW", name):
                media.reviewer = ""
                media.record("RELEASED", "", "READY")
            if media.reviewer == name:
                media.reviewer, media.note = pseudonym, ""
            media.signers = [pseudonym if each == name else each for each in media.signers]
            media.trail = [(e, pseudonym if by == name else by, *r) for e, by, *r in media.trail]

    def pass_every_deadline_of(self, media):
        if media.state == "UPLOADING":
            media.fail("UPLOAD_EXPIRED")
        elif media.state == "IN_REVIEW":
            media.claim_lapsed = True
        elif media.state == "DELETED":
            media.overdue = True
        self.purge()

    def purge(self):
        for media in self.media.values():
            if media.overdue and not media.purged and not self.is_held(media):
                media.purged = True
                media.record("PURGED", "", bump=False)

    def is_held(self, media):
        return any(h.active and h.subject in (media.id, media.uploader) for h in self.holds)


def check(media, expected_version, *states):
    current = {"current_version": media.version, "state": media.state}
    require(expected_version == media.version, "VERSION_CONFLICT", **current)
    _check_state(media, *states)


def _check_state(media, *states):
    allowed = {"state": media.state, "allowed_states": ",".join(states)}
    require(not states or media.state in states, "INVALID_TRANSITION", **allowed)


def _is_unclaimed(media):
    return media.state == "READY" or (media.state == "IN_REVIEW" and media.claim_lapsed)


def _claim(media, who):
    media.reviewer, media.claim_lapsed = who.name, False
    return media.record("REVIEW_STARTED", who.name, "IN_REVIEW")
