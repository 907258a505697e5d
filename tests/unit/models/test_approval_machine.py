"""Random histories of a team's uploads, reviews, comments and holds give what the model says."""

from collections import Counter

import urllib3
from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule, run_state_machine_as_test

from tests.support.approval import PHOTO, ids, pages
from tests.unit.models.approval_machine import (
    BY_NAME,
    EVERYONE,
    ApprovalMachine,
    reviewers,
    strangers,
    titles,
)
from tests.unit.models.comparison import assert_shows, drifts, pick, picks
from tests.unit.models.review_model import INSPECTED, ReviewModel

LIBRARIAN, CUSTODIAN = BY_NAME["librarian"], BY_NAME["custodian"]


class ReviewMachine(ApprovalMachine):
    def compare(self, who, rpc, fields):
        reply = super().compare(who, rpc, fields)
        if reply and rpc == "AddComment" and not reply.replayed:
            self.model.comments[-1].id = reply.comment.comment_id
        elif reply and rpc == "PlaceHold" and not reply.replayed:
            self.model.holds[-1].id = reply.hold.hold_id
        elif reply and rpc == "ReleaseHold":
            self.desk.sweep()
            self.model.purge()
        elif reply and rpc == "BatchReviewMedia":
            batch = self.model.resource_of(who, fields["operation_id"])
            for shown, expected in zip(reply.results, batch.results, strict=True):
                if isinstance(expected, str):
                    assert shown.error.reason == expected
                else:
                    assert_shows(shown.media, expected.as_shown_to(who))
        return reply

    @rule(approvals=st.sampled_from([2, 2, 1]), not_own=st.booleans(), drift=drifts)
    def set_the_rules(self, approvals, not_own, drift):
        rules = {"required_approvals": approvals, "forbid_self_review": not_own}
        collection = {"collection_id": "support"} | rules
        version = max(self.model.rules_version + drift, 0)
        self.change(LIBRARIAN, "PutCollection", collection=collection, expected_version=version)

    @rule(index=picks, who=reviewers, stranger=strangers, drift=drifts)
    def claim_and_release(self, index, who, stranger, drift):
        media = self.choose(index, "READY", "IN_REVIEW")
        self.change_media(who, "StartReview", media, 0)
        self.change_media(stranger or who, "ReleaseReview", media, drift)

    @rule(index=picks, stranger=strangers, drift=drifts)
    def reopen(self, index, stranger, drift):
        media = self.choose(index, "APPROVED", "REJECTED", "READY")
        self.change_media(stranger or LIBRARIAN, "ReopenReview", media, drift)

    @rule(
        chosen=st.lists(st.tuples(picks, drifts), min_size=1, max_size=3),
        who=reviewers,
        decision=st.sampled_from(["APPROVE", "APPROVE", "REJECT"]),
    )
    def decide_several(self, chosen, who, decision):
        drifting = [(self.choose(index, "READY", "IN_REVIEW"), drift) for index, drift in chosen]
        versions = {media.id: max(media.version + drift, 1) for media, drift in drifting}
        items = [{"media_id": key, "expected_version": v} for key, v in versions.items()]
        self.change(who, "BatchReviewMedia", items=items, decision=f"REVIEW_DECISION_{decision}")

    @rule(index=picks, stranger=strangers, title=titles)
    def upload_a_cut(self, index, stranger, title):
        old = self.choose(index, "APPROVED")
        who = stranger or BY_NAME[old.uploader]
        fields = {"collection": "", "title": title, "tags": [], "size_bytes": len(PHOTO)}
        if reply := self.change(who, "CreateUpload", replaces_media_id=old.id, **fields):
            media = self.model.media[reply.media.media_id]
            self.send(media, is_photo=True)
            self.change(who, "CompleteUpload", media_id=media.id)
            self.inspect(media)

    @rule(
        index=picks,
        who=reviewers,
        for_uploader=st.booleans(),
        answer=st.none() | picks,
        then_resolve=st.booleans(),
    )
    def comment(self, index, who, for_uploader, answer, then_resolve):
        media, parent_id = self.choose(index, *INSPECTED), ""
        if answer is not None and self.model.comments:
            parent = pick(answer, [], self.model.comments)
            media, parent_id = parent.media, parent.id
            who = who if answer % 2 else BY_NAME[media.uploader]
        thread = {"parent_id": parent_id, "visible_to_uploader": for_uploader}
        added = self.change(who, "AddComment", media_id=media.id, text=f"Take {index}", **thread)
        if added and then_resolve:
            self.resolve(self.model.comments[-1], None, undo=False, then_delete=not for_uploader)

    @precondition(lambda self: self.model.comments)
    @rule(index=picks, stranger=strangers, undo=st.booleans(), then_delete=st.booleans())
    def resolve_a_comment(self, index, stranger, undo, then_delete):
        self.resolve(pick(index, [], self.model.comments), stranger, undo, then_delete)

    def resolve(self, comment, stranger, undo, then_delete):
        who = stranger or BY_NAME[comment.author]
        self.change(who, "ResolveComment", comment_id=comment.id, undo=undo)
        if then_delete:
            self.change(who, "DeleteComment", comment_id=comment.id)

    @rule(index=picks, on_uploader=st.booleans(), stranger=strangers)
    def place_a_hold(self, index, on_uploader, stranger):
        media = self.choose(index, "DELETED")
        subject = {"uploader_id": media.uploader} if on_uploader else {"media_id": media.id}
        self.change(stranger or CUSTODIAN, "PlaceHold", reason="Case 7", **subject)

    @precondition(lambda self: self.model.holds)
    @rule(index=picks)
    def release_a_hold(self, index):
        hold = pick(index, [each for each in self.model.holds if each.active], self.model.holds)
        self.change(CUSTODIAN, "ReleaseHold", hold_id=hold.id)

    @rule(index=picks, who=st.sampled_from(EVERYONE))
    def read_around_a_media(self, index, who):
        media, actor = self.choose(index), self.actors[who]
        if self.model.has_comments_for(media, who):
            listed = pages(actor.ListComments, media_id=media.id, page_size=2)
            assert [(c.comment_id, c.text, c.resolved) for p in listed for c in p.comments] == [
                (c.id, c.text, c.resolved) for c in self.model.comments_listed(media, who)
            ]
        cuts, current = self.model.series_shown(media, who)
        if cuts:
            series = actor.GetSeries(series_id=media.series)
            assert (ids(series.cuts), series.current.media_id) == (cuts, current)
        is_whole = media.is_photo and any(event[0] == "INSPECTED" for event in media.trail)
        if is_whole and self.model.is_held(media) and not media.purged:
            link = self.actors[CUSTODIAN].DownloadHeldMedia(media_id=media.id).link
            assert urllib3.request("GET", link.url).data == PHOTO
            media.record("DOWNLOADED", CUSTODIAN.name, bump=False)


def test_the_approval_service_behaves_like_its_model(approval_api, effort):
    seen = Counter()
    run_state_machine_as_test(
        lambda: ReviewMachine(ReviewModel(), approval_api.desk.neighbour(), seen),
        settings=effort(25, stateful_step_count=40),
    )
    print(f"\ncompared: {dict(seen)}")
    refusals = {"VERSION_CONFLICT", "INVALID_TRANSITION", "ACTOR_ERASED"}
    assert {*ReviewModel.ROLES, *refusals, "replayed", "event SIGNED_OFF"} <= set(seen)
