"""Random histories of posts, moderation and a faulty chat system give what the model says."""

from collections import Counter

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.approval import delete, pages
from tests.support.calls import COMMUNITY, InProcess, Tenant, new_id
from tests.support.deployment import review
from tests.support.loopback_http import Response
from tests.support.waiting import eventually
from tests.unit.models.community_model import MAX_TRIES, CommunityModel, Media
from tests.unit.models.comparison import (
    Comparison,
    assert_shows,
    drifts,
    now_and_then,
    pick,
    picks,
    plain,
)
from tests.unit.models.specification import people

EVERYONE = people(
    member1="member", member2="member viewer", moderator="moderator", operator="operator"
)
BY_NAME = {who.name: who for who in EVERYONE}
ANY_CONTENT = [f"CONTENT_STATE_{s}" for s in ("VISIBLE", "PENDING_APPROVAL", "BLOCKED", "DELETED")]
# So long that the time a test really takes makes no difference.
TICK_SECONDS = 3600
WINDOW_TICKS = 100
# What the receiver does: its response, whether it keeps the message, and what that tells a sender.
BEHAVIOURS = {
    "accepts": (None, True, "receipt"),
    "fails after storing": (Response(502), True, "unclear"),
    "fails before storing": (Response(500), False, "unclear"),
    "refuses for now": (Response(408), False, "later"),
    "refuses": (Response(403), False, "never"),
}

strangers = now_and_then(EVERYONE)
members = st.sampled_from(EVERYONE[:2])
behaviours = st.sampled_from(list(BEHAVIOURS))
troubles = st.sampled_from(list(BEHAVIOURS)[1:])
CONTENT = {
    "text": st.sampled_from(["On the summit", "Back in the valley", ""]),
    "alt_text": st.sampled_from(["A cairn"] * 6 + ["A hut", " "]),
    "has_posting_rights": st.sampled_from([True] * 7 + [False]),
}
SOUND = {"text": "In camp", "alt_text": "A tent", "has_posting_rights": True}
contents = st.fixed_dictionaries(CONTENT)


class CommunityMachine(Comparison):
    RESOURCE = "post"
    EVENT = ("type", "actor_id", "version", "new_content_state", "new_delivery_state", "attempts")

    def __init__(self, world, receiver, desk, window_ticks, seen):
        transport = InProcess(COMMUNITY, world.service.servicer())
        tenant = Tenant(desk.servers.jwt_secret, transport, tenant_id=desk.tenant.id)
        super().__init__(CommunityModel(window_ticks), tenant, EVERYONE, seen)
        self.world, self.receiver, self.desk = world, receiver, desk
        self.in_flight = []
        for name in ("open", "vetted"):
            terms = {"channel": world.channel, "require_approval": name == "vetted"}
            self.operator.PutCommunity(community={"community_id": name} | terms)

    def teardown(self):
        """The next run shares the channel, and must not find this one's work on it."""
        for table in ("posts", "retractions", "communities"):
            self.world.sql(f"UPDATE {table} SET channel = 'closed' WHERE channel <> 'closed'")
        self.receiver.clear_script()

    def choose(self, index, *deliveries):
        live = [post for post in self.model.posts.values() if not post.deleted]
        return pick(index, self.model.having(*deliveries) or live, self.model.posts.values())

    def choose_troubled(self, index, trouble):
        if not any(post.visible for post in self.model.having("FAILED", "UNKNOWN")):
            self.submit(EVERYONE[0], 0, "open", SOUND, trouble)
        return self.choose(index, "FAILED", "UNKNOWN")

    def choose_media(self, index, who):
        known = self.model.media.values()
        usable = [m for m in known if m.owner == who.name and m.state in ("READY", "APPROVED")]
        return pick(index, usable, known).id

    def change_post(self, who, rpc, post, drift, **fields):
        version = max(post.version + drift, 1)
        self.change(who, rpc, post_id=post.id, expected_version=version, **fields)

    def follow_feed_to(self, media):
        known = "SELECT FROM media_states WHERE media_id = :id AND version = :version"

        def caught_up():
            self.world.service.follower.run_once()
            return self.world.sql(known, id=media.media_id, version=media.version)

        eventually(caught_up, interval=0.001)

    @initialize(content=contents, behaviour=behaviours)
    def start_with_a_post(self, content, behaviour):
        for who in EVERYONE[:2]:
            self.upload(who, inspected=True)
        self.submit(EVERYONE[0], 0, "open", content, behaviour)

    @rule(who=members, inspected=st.sampled_from([True, True, False]))
    def upload(self, who, inspected):
        owner = self.desk.tenant.actor("member", name=who.name)
        if inspected:
            media = self.desk.inspected(by=owner)
        else:
            media = owner.CreateUpload(operation_id=new_id(), size_bytes=1).media
        self.model.media[media.media_id] = Media(media.media_id, who.name, plain(media, "state"))

    @rule(index=picks, fate=st.sampled_from(["APPROVE", "APPROVE", "REJECT", "DELETE"]))
    def decide_about_media(self, index, fate):
        posted = [post.media for post in self.model.posts.values() if post.media.state == "READY"]
        media = pick(index, posted, self.model.media.values())
        if media.state != "DELETED" and (fate == "DELETE" or media.state == "READY"):
            told = self.desk.librarian.GetMedia(media_id=media.id).media
            if fate == "DELETE":
                told = delete(self.desk.librarian, told).media
            else:
                told = review(self.desk.reviewer, told, fate)
            self.follow_feed_to(told)
            self.model.change_media(media, plain(told, "state"))

    @rule(
        who=members,
        index=picks,
        community=st.sampled_from(["open"] * 6 + ["vetted"] * 3 + ["unheard-of"]),
        content=contents,
        behaviour=st.none() | behaviours,
    )
    def submit(self, who, index, community, content, behaviour):
        media_id = self.choose_media(index, who)
        self.change(who, "SubmitPost", community_id=community, media_id=media_id, **content)
        if behaviour:
            self.work(behaviour)

    @rule(
        index=picks,
        stranger=strangers,
        drift=drifts,
        content=st.fixed_dictionaries({}, optional=CONTENT),
        media=st.none() | picks,
    )
    def edit(self, index, stranger, drift, content, media):
        post = self.choose(index)
        who = stranger or BY_NAME[post.author]
        if media is not None or not content:
            content = content | {"media_id": self.choose_media(media or 0, who)}
        mask = {"paths": sorted(content)}
        self.change_post(who, "EditPost", post, drift, update_mask=mask, **content)

    @precondition(lambda self: sum(not post.deleted for post in self.model.posts.values()) > 1)
    @rule(index=picks, stranger=strangers, drift=drifts)
    def delete(self, index, stranger, drift):
        post = self.choose(index)
        self.change_post(stranger or BY_NAME[post.author], "DeletePost", post, drift)

    @rule(index=picks, who=members)
    def report(self, index, who):
        self.change(who, "ReportPost", post_id=self.choose(index).id)
        reports = self.actors[BY_NAME["moderator"]].ListReports(page_size=200).reports
        expected = [
            (post.id, name) for post in self.model.posts.values() for name in post.reporters
        ]
        assert sorted((r.post_id, r.reporter_id) for r in reports) == sorted(expected)

    @rule(
        index=picks,
        stranger=strangers,
        drift=drifts,
        actions=st.lists(st.sampled_from(["HIDE", "RESTORE", "DISMISS"]), min_size=1, max_size=3),
    )
    def moderate(self, index, stranger, drift, actions):
        who, post = stranger or BY_NAME["moderator"], self.choose(index)
        for action in actions:
            self.change_post(who, "ModeratePost", post, drift, action=f"MODERATION_ACTION_{action}")

    @rule(index=picks, stranger=strangers, drift=drifts, accept=st.booleans(), trouble=troubles)
    def retry(self, index, stranger, drift, accept, trouble):
        post = self.choose_troubled(index, trouble)
        self.change(
            stranger or BY_NAME[post.author],
            "RetryAnnouncement",
            post_id=post.id,
            expected_attempts=max(post.attempts + drift, 0),
            accept_duplicate_risk=accept,
        )

    @rule(
        index=picks,
        stranger=strangers,
        drift=drifts,
        resolution=st.sampled_from(["NOT_FOUND", "FOUND", "ABANDON"]),
        trouble=troubles,
    )
    def resolve(self, index, stranger, drift, resolution, trouble):
        post = self.choose_troubled(index, trouble)
        self.change(
            stranger or BY_NAME["operator"],
            "ResolveAnnouncement",
            post_id=post.id,
            expected_attempts=max(post.attempts + drift, 1),
            resolution=f"RESOLUTION_{resolution}",
            message_id="as-seen" if resolution == "FOUND" else "",
        )

    @rule()
    def claim(self):
        claimed = sorted(
            self.world.sender.claim(200), key=lambda attempt: attempt.announcement.post_id
        )
        assert {
            str(attempt.announcement.post_id) for attempt in claimed
        } == self.model.start_attempts()
        self.in_flight += claimed

    @precondition(lambda self: self.in_flight)
    @rule(index=picks, behaviour=behaviours)
    def finish_an_attempt_however_late(self, index, behaviour):
        attempt = self.in_flight.pop(index % len(self.in_flight))
        response, stores, answer = BEHAVIOURS[behaviour]
        if response:
            self.receiver.script(response, store=stores)
        self.world.sender.record([self.world.sender.perform(attempt)])
        post = self.model.posts[str(attempt.announcement.post_id)]
        stored = self.receiver.announcements(post_id=post.id)
        message_id = stored[-1].message_id if stored else None
        self.model.end_attempt(post, attempt.announcement.attempts, answer, stores, message_id)

    @rule(behaviour=behaviours)
    def work(self, behaviour):
        earlier = len(self.in_flight)
        self.claim()
        while len(self.in_flight) > earlier:
            self.finish_an_attempt_however_late(earlier, behaviour)

    @rule(ticks=st.sampled_from([1, 1, 1, 1, 2 * WINDOW_TICKS]), then=st.none() | behaviours)
    def pass_time(self, ticks, then):
        self.claim()
        self.world.pass_time(ticks * TICK_SECONDS)
        self.world.service.recover_lapsed()
        self.model.pass_time(ticks)
        if then:
            self.work(then)

    @rule()
    def retract(self):
        while self.world.retract():
            pass
        for post in self.model.posts.values():
            retracted = {e.data["message_id"] for e in self.receiver.retractions(post_id=post.id)}
            assert retracted - {None} == (post.receipts if post.withdrawn else set())
            assert post.withdrawn or not retracted
            while sum(event[0] == "RETRACTED" for event in post.trail) < len(retracted):
                post.record("RETRACTED")

    @rule(index=picks, who=st.sampled_from(EVERYONE))
    def read(self, index, who):
        self.compare(who, "GetPost", {"post_id": self.choose(index).id})
        self.assert_lists_as_modelled(who, page_size=3)

    def assert_lists_as_modelled(self, who, page_size):
        listed = pages(self.actors[who].ListPosts, content_states=ANY_CONTENT, page_size=page_size)
        expected = [
            p for p in reversed(self.model.posts.values()) if p.visible or p.is_insider(who)
        ]
        for shown, post in zip([p for page in listed for p in page.posts], expected, strict=True):
            assert_shows(shown, post.as_shown_to(who))

    @invariant()
    def rows_chat_and_feed_agree_with_the_model(self):
        self.assert_lists_as_modelled(BY_NAME["moderator"], page_size=200)
        for post in self.model.posts.values():
            arrived = [event.data["text"] for event in self.receiver.announcements(post_id=post.id)]
            assert arrived == post.landed
            risks = sum(event[0] == "RISK_ACCEPTED" for event in post.trail)
            assert len(arrived) <= 1 + risks
            assert not arrived or post.delivery not in ("NOT_APPLICABLE", "FAILED", "CANCELLED")
        trails = {post.id: post.trail for post in self.model.posts.values()}
        self.assert_feed_tells(self.operator.ListPostEvents, trails)


@pytest.mark.parametrize("window_ticks", [0, WINDOW_TICKS], ids=["no window", "dedupe window"])
def test_the_community_service_behaves_like_its_model(
    approval_api, open_world, effort, window_ticks
):
    world, receiver = open_world(
        {"dedupe_window_seconds": window_ticks * TICK_SECONDS} if window_ticks else {},
        lease_seconds=TICK_SECONDS,
        backoff_seconds=TICK_SECONDS,
        max_backoff_seconds=TICK_SECONDS,
        max_send_tries=MAX_TRIES,
    )
    seen = Counter()
    run_state_machine_as_test(
        lambda: CommunityMachine(
            world, receiver, approval_api.desk.neighbour(), window_ticks, seen
        ),
        settings=effort(15, stateful_step_count=30),
    )
    print(f"\ncompared: {dict(seen)}")
    assert {"replayed", "VERSION_CONFLICT", "event ATTEMPT_ENDED", "event EDITED"} <= set(seen)
