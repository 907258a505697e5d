"""What MediaReviewService adds to the approval model, as its contract describes it."""

from dataclasses import dataclass, field
from typing import ClassVar

from tests.unit.models.approval_model import STAFF, ApprovalModel, Media, check
from tests.unit.models.specification import Refused, require

COMMENTERS = "reviewer librarian"
INSPECTED = ("READY", "IN_REVIEW", "APPROVED", "REJECTED")


@dataclass
class Comment:
    media: Media
    author: str
    text: str
    for_uploader: bool
    parent: "Comment | None"
    resolved: bool = False
    id: str = ""

    def visible_to(self, who):
        is_theirs = who.has("member") and who.name == self.media.uploader and self.for_uploader
        return self.media.state != "DELETED" and (who.has(COMMENTERS) or is_theirs)


@dataclass
class Hold:
    # A media's id, or an uploader's.
    subject: str
    active: bool = True
    id: str = ""


@dataclass
class Batch:
    # Each item's media, or the reason for its refusal.
    results: list = field(default_factory=list)


class ReviewModel(ApprovalModel):
    ROLES: ClassVar = ApprovalModel.ROLES | {
        "ReleaseReview": "reviewer librarian",
        "ReopenReview": "librarian",
        "BatchReviewMedia": "reviewer",
        "PutCollection": "librarian",
        "AddComment": f"{COMMENTERS} member",
        "ResolveComment": COMMENTERS,
        "DeleteComment": f"{COMMENTERS} member",
        "PlaceHold": "custodian",
        "ReleaseHold": "custodian",
    }

    def __init__(self):
        super().__init__()
        self.comments, self.rules_version = [], 0

    def CreateUpload(self, who, collection, title, tags, size_bytes, replaces_media_id=""):
        if not replaces_media_id:
            return super().CreateUpload(who, collection, title, tags, size_bytes)
        old = self.GetMedia(who, replaces_media_id)
        require(old.uploader == who.name or who.has("librarian"), "PERMISSION_DENIED")
        require(collection in ("", old.collection), "INVALID_ARGUMENT")
        cut = sum(media.series == old.series for media in self.media.values()) + 1
        kept = old.collection, title or old.title, tags or old.tags
        media = super().CreateUpload(who, *kept, size_bytes)
        media.series, media.cut = old.series, cut
        return media

    def ReleaseReview(self, who, media_id, expected_version):
        media = self.GetMedia(who, media_id)
        check(media, expected_version, "IN_REVIEW")
        require(who.has("librarian") or media.reviewer == who.name, "REVIEW_CLAIMED")
        media.reviewer = ""
        return media.record("RELEASED", who.name, "READY")

    def ReopenReview(self, who, media_id, expected_version):
        media = self.GetMedia(who, media_id)
        signed = ("READY", "IN_REVIEW") if media.signers else ()
        check(media, expected_version, "APPROVED", "REJECTED", *signed)
        if media.state not in signed:
            media.reopened_from = media.state
        media.signers, media.reviewer, media.note = [], "", ""
        return media.record("REOPENED", who.name, "READY")

    def BatchReviewMedia(self, who, items, decision):
        batch = Batch()
        for item in items:
            try:
                media = self.GetMedia(who, item["media_id"])
                check(media, item["expected_version"])
                lapsed = media.claim_lapsed
                self.StartReview(who, **item)
                media.claim_lapsed = lapsed
                batch.results.append(self.ReviewMedia(who, media.id, media.version, decision, ""))
            except Refused as refusal:
                batch.results.append(refusal.reason)
        return batch

    def PutCollection(self, who, collection, expected_version):
        name = collection["collection_id"]
        rules = collection["required_approvals"], collection["forbid_self_review"]
        if expected_version == self.rules_version:
            self.rules[name], self.rules_version = rules, expected_version + 1
        else:
            require(not expected_version and rules == self.rules[name], "VERSION_CONFLICT")
        return rules

    def AddComment(self, who, media_id, text, visible_to_uploader, parent_id):
        media = self.media[media_id]
        require(self.has_comments_for(media, who), "MEDIA_NOT_FOUND")
        require(media.state in INSPECTED, "MEDIA_NOT_READY")
        require(parent_id or who.has(COMMENTERS), "PERMISSION_DENIED")
        parent = self._comment(who, parent_id) if parent_id else None
        require(
            not (parent and visible_to_uploader and not parent.for_uploader), "INVALID_ARGUMENT"
        )
        for_uploader = visible_to_uploader or not who.has(COMMENTERS)
        thread = parent and (parent.parent or parent)
        self.comments.append(Comment(media, who.name, text, for_uploader, thread))
        return media.record("COMMENT_ADDED", who.name, bump=False)

    def ResolveComment(self, who, comment_id, undo):
        comment = self._comment(who, comment_id)
        if comment.resolved == undo:
            comment.resolved = not undo
            comment.media.record("COMMENT_UPDATED", who.name, bump=False)
        return comment

    def DeleteComment(self, who, comment_id):
        comment = self._comment(who, comment_id)
        require(comment.author == who.name or who.has("librarian"), "PERMISSION_DENIED")
        if comment.text:
            comment.text = ""
            comment.media.record("COMMENT_DELETED", who.name, bump=False)
        return comment

    def PlaceHold(self, who, reason, media_id="", uploader_id=""):
        require(not (media_id and self.media[media_id].purged), "PURGE_BEGUN")
        self.holds.append(Hold(media_id or uploader_id))
        return self.holds[-1]

    def ReleaseHold(self, who, hold_id):
        [hold] = (each for each in self.holds if each.id == hold_id)
        hold.active = False
        return hold

    def has_comments_for(self, media, who):
        is_theirs = who.has("member") and who.name == media.uploader
        return media.state != "DELETED" and (who.has(COMMENTERS) or is_theirs)

    def comments_listed(self, media, who):
        seen = [each for each in self.comments if each.media is media and each.visible_to(who)]
        return [
            each for each in seen if each.text or any(a.text and a.parent is each for a in seen)
        ]

    def series_shown(self, media, who):
        """The ids of the cuts, and of the current one."""
        cuts = [each for each in self.media.values() if each.series == media.series]
        current = next((each for each in reversed(cuts) if each.state == "APPROVED"), None)
        shown = [
            each.id for each in cuts if who.has(f"member viewer {STAFF}") and each.visible_to(who)
        ]
        return shown, current.id if current and current.id in shown else ""

    def erase(self, name, pseudonym):
        super().erase(name, pseudonym)
        for comment in self.comments:
            if comment.author == name:
                comment.author, comment.text = pseudonym, ""

    def _comment(self, who, comment_id):
        [comment] = (each for each in self.comments if each.id == comment_id)
        require(comment.visible_to(who), "COMMENT_NOT_FOUND")
        return comment
