"""Random histories of posts, moderation and a faulty chat system give what the model says."""

import sys
from collections import Counter, defaultdict
from itertools import groupby
from operator import itemgetter

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from shared.jobs.queue import Job
from tests.support.approval import delete, pages
from tests.support.calls import COMMUNITY, InProcess, Tenant, new_id
from tests.support.deployment import review
from tests.support.loopback_http import Response
from tests.support.traces import exhaust
from tests.support.waiting import eventually
from tests.unit.models.announcement_model import MAX_TRIES
from tests.unit.models.community_model import COMMUNITIES, CommunityModel, rooms_of
from tests.unit.models.comparison import (
    Comparison,
    assert_shows,
    drifts,
    now_and_then,
    pick,
    picks,
    plain,
)
from tests.unit.models.post_model import Media
from tests.unit.models.specification import people

EVERYONE = people(
    member1="member", member2="member viewer", moderator="moderator", operator="operator"
)
# The first of them tries what only an erased person could have done.
BY_NAME = defaultdict(lambda: EVERYONE[0], {who.name: who for who in EVERYONE})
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
alt_texts = st.sampled_from(["A cairn"] * 9 + ["A hut"] * 4 + [" "])
CONTENT = {
    "text": st.sampled_from(["On the summit", "Back in the valley", "At the lake", ""]),
    "has_posting_rights": st.sampled_from([True] * 9 + [False]),
}
SOUND = {"text": "In camp", "has_posting_rights": True}
contents = st.fixed_dictionaries(CONTENT)
# A file is a pick and its alt text. One that is not in a list is given by the released fields.
a_file = st.tuples(picks, alt_texts)
some_files = a_file | st.lists(a_file, max_size=3)
communities = st.sampled_from([*COMMUNITIES] * 3 + ["unheard-of"])
ACTIONS = ["HIDE", "RESTORE", "APPROVE", "DECLINE_EDIT", "DISMISS"]
verdicts = st.sampled_from(["APPROVE", "APPROVE", "DECLINE_EDIT", None])
# How a decision names its announcement.
namings = st.sampled_from(["by id"] * 6 + ["not at all", "wrongly"])
LIFTS = """
    DELETE FROM procrastinate_jobs WHERE task_name = 'lift_bar' AND args ->> 'tenant_id' = :tenant
    RETURNING args ->> 'media_id'
"""


def words_in(data):
    return data["text"], [file["alt_text"] for file in data["attachments"]]


class CommunityMachine(Comparison):
    RESOURCE = "post"
    EVENT = (
        *("announcement_id", "type", "actor_id", "version"),
        *("new_content_state", "new_delivery_state", "attempts"),
    )

    def __init__(self, world, receiver, desk, window_ticks, seen):
        transport = InProcess(COMMUNITY, world.service.servicer())
        tenant = Tenant(desk.servers.jwt_secret, transport, tenant_id=desk.tenant.id)
        super().__init__(CommunityModel(window_ticks), tenant, EVERYONE, seen)
        self.world, self.receiver, self.desk = world, receiver, desk
        self.in_flight = []
        for name, terms in COMMUNITIES.items():
            own, *mirrors = ({"channel": world.channel, "destination": d} for d in rooms_of(name))
            switches = {key: on for key, on in terms._asdict().items() if key != "rooms"}
            community = {"community_id": name, "mirrors": mirrors} | own | switches
            self.operator.PutCommunity(community=community)

    def teardown(self):
        try:
            # Few histories are long enough to draw an erasure.
            if self.history and not self.has_erased and not sys.exception():
                self.erase(self.history[0][0], "accepts")
                self.rows_chat_and_feed_agree_with_the_model()
        finally:
            # The next run shares the channel, and must not find this one's work on it.
            for table in ("announcements", "retractions", "communities"):
                self.world.sql(f"UPDATE {table} SET channel = 'closed' WHERE channel <> 'closed'")
            self.receiver.clear_script()

    def choose(self, index, preferred=lambda post: not post.deleted):
        posts = self.model.posts.values()
        return pick(index, list(filter(preferred, posts)), posts)

    def choose_troubled(self, index, trouble, naming, drift, least):
        """A post, and the fields that name one of its announcements."""
        if not any(post.visible for post, _ in self.model.announcements("FAILED", "UNKNOWN")):
            self.submit(EVERYONE[0], [], "mirrored", SOUND, trouble)
        troubled = self.model.announcements("FAILED", "UNKNOWN")
        post, target = pick(index, troubled, self.model.announcements())
        return post, {
            "post_id": post.id,
            "announcement_id": {"by id": target.id, "not at all": "", "wrongly": new_id()}[naming],
            "expected_attempts": max(target.attempts + drift, least),
        }

    def choose_files(self, who, files):
        known, chosen = self.model.media.values(), []
        usable = [m for m in known if m.owner == who.name and m.state in ("READY", "APPROVED")]
        for index, alt_text in files if isinstance(files, list) else [files]:
            media = pick(index, usable, known)
            usable = [each for each in usable if each is not media]
            chosen.append({"media_id": media.id, "alt_text": alt_text})
        return {"attachments": chosen} if isinstance(files, list) else chosen[0]

    def announcement_at(self, post_id, destination):
        post = self.model.posts[str(post_id)]
        return post, next(each for each in post.announcements if each.destination == destination)

    def change_post(self, who, rpc, post, drift, **fields):
        version = max(post.version + drift, 1)
        self.change(who, rpc, post_id=post.id, expected_version=version, **fields)

    def post(self, who, community, content):
        self.change(who, "SubmitPost", community_id=community, **content)

    def moderate_post(self, post, *actions, who=BY_NAME["moderator"], drift=0):
        for action in actions:
            self.change_post(who, "ModeratePost", post, drift, action=f"MODERATION_ACTION_{action}")

    def compare(self, who, rpc, fields):
        reply = super().compare(who, rpc, fields)
        if reply and rpc == "SubmitPost" and not reply.replayed:
            modelled = self.model.posts[reply.post.post_id].announcements
            for each, told in zip(modelled, reply.post.announcements, strict=True):
                each.id = told.announcement_id
        return reply

    def in_order(self, trail):
        """A worker takes a post's rooms in any order."""
        runs = groupby(trail, key=lambda event: event[1:4])
        return [event for _, run in runs for event in sorted(run, key=itemgetter(0))]

    def follow_feed_to(self, media, *, unless_known=False):
        known = "SELECT FROM media_states WHERE media_id = :id AND version = :version"

        def caught_up():
            self.world.service.follower.run_once()
            return is_known()

        def is_known():
            return self.world.sql(known, id=media.media_id, version=media.version)

        if not (unless_known and is_known()):
            eventually(caught_up, interval=0.001)

    @initialize(
        files=some_files,
        community=communities,
        content=contents,
        behaviour=behaviours,
        verdict=verdicts,
    )
    def start_with_posts(self, files, community, content, behaviour, verdict):
        for who in (*EVERYONE[:1] * 3, EVERYONE[1]):
            self.upload(who, inspected=True)
        self.submit(EVERYONE[0], [(0, "A tent")], "reviewed", SOUND, None)
        self.moderate_post(self.choose(0), "APPROVE")
        self.reword(0, "accepts", verdict)
        self.submit(EVERYONE[0], files, community, content, behaviour)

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
        posts, known = self.model.posts.values(), self.model.media.values()
        posted = [m for m in known if m.state == "READY" and any(m in post.media for post in posts)]
        media = pick(index, posted, known)
        if media.state != "DELETED" and (fate == "DELETE" or media.state == "READY"):
            told = self.desk.librarian.GetMedia(media_id=media.id).media
            if fate == "DELETE":
                told = delete(self.desk.librarian, told).media
            else:
                told = review(self.desk.reviewer, told, fate)
            self.follow_feed_to(told)
            self.model.change_media(media, plain(told, "state"))

    @rule(
        who=st.sampled_from([*EVERYONE[:1] * 3, EVERYONE[1]]),
        files=some_files,
        community=communities,
        content=contents,
        behaviour=st.none() | behaviours,
    )
    def submit(self, who, files, community, content, behaviour):
        self.post(who, community, content | self.choose_files(who, files))
        if behaviour:
            self.work(behaviour)

    @rule(
        index=picks,
        stranger=strangers,
        drift=drifts,
        content=st.fixed_dictionaries({}, optional=CONTENT),
        files=st.none() | some_files,
    )
    def edit(self, index, stranger, drift, content, files):
        post = self.choose(index)
        who = stranger or BY_NAME[post.author]
        if files is not None:
            content = content | self.choose_files(who, files)
        content = content or {"alt_text": "A ridge"}
        mask = {"paths": sorted(content)}
        self.change_post(who, "EditPost", post, drift, update_mask=mask, **content)

    @rule(
        index=picks,
        first=st.just("accepts") | behaviours,
        verdict=verdicts,
    )
    def reword(self, index, first, verdict):
        def follows_edits(post):
            withdrawn = all(each.withdrawn for each in post.announcements)
            return post.visible and post.terms.update_messages and not withdrawn

        if not any(map(follows_edits, self.model.posts.values())):
            self.post(EVERYONE[0], "mirrored", SOUND | {"attachments": []})
        self.work(first)
        post = self.choose(index, follows_edits)
        edit = {"update_mask": {"paths": ["text"]}, "text": f"Day {post.version}"}
        self.change_post(BY_NAME[post.author], "EditPost", post, 0, **edit)
        if verdict and post.pending:
            self.moderate_post(post, verdict)
        self.update()

    @rule(index=picks, restored=st.sampled_from([None, 0, -1]), lifted=st.booleans())
    def post_a_hidden_file_again(self, index, restored, lifted):
        post = self.choose(index, lambda post: post.current.files)
        self.moderate_post(post, "HIDE")
        files = [{"media_id": media.id, "alt_text": "Again"} for media in post.current.files]
        self.post(BY_NAME[post.author], "open", SOUND | {"attachments": files})
        if restored is not None:
            newest = list(self.model.posts.values())[-1]
            self.moderate_post([post, newest][restored], "RESTORE")
        if lifted:
            self.lift_bars()

    @rule()
    def lift_bars(self):
        tenant_id = self.desk.tenant.id
        for (media_id,) in self.world.sql(LIFTS, tenant=tenant_id):
            self.world.service.moderation.lift_bar(Job(tenant_id, media_id))
            self.model.lift_bar(self.model.media[media_id])
        assert all(media.barred for post in self.model.posts.values() for media in post.barred)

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
        actions=st.lists(st.sampled_from(ACTIONS), min_size=1, max_size=3),
    )
    def moderate(self, index, stranger, drift, actions):
        who = stranger or BY_NAME["moderator"]
        self.moderate_post(self.choose(index), *actions, who=who, drift=drift)

    @rule(
        index=picks,
        stranger=strangers,
        drift=drifts,
        naming=namings,
        accept=st.booleans(),
        trouble=troubles,
    )
    def retry(self, index, stranger, drift, naming, accept, trouble):
        post, target = self.choose_troubled(index, trouble, naming, drift, least=0)
        who = stranger or BY_NAME[post.author]
        self.change(who, "RetryAnnouncement", **target, accept_duplicate_risk=accept)

    @rule(
        index=picks,
        stranger=strangers,
        drift=drifts,
        naming=namings,
        resolution=st.sampled_from(["NOT_FOUND", "FOUND", "ABANDON"]),
        trouble=troubles,
    )
    def resolve(self, index, stranger, drift, naming, resolution, trouble):
        _, target = self.choose_troubled(index, trouble, naming, drift, least=1)
        self.change(
            stranger or BY_NAME["operator"],
            "ResolveAnnouncement",
            **target,
            resolution=f"RESOLUTION_{resolution}",
            message_id="as-seen" if resolution == "FOUND" else "",
        )

    @rule()
    def claim(self):
        claimed = {
            (str(attempt.announcement.post_id), attempt.announcement.destination): attempt
            for attempt in self.world.sender.claim(200)
        }
        assert claimed.keys() == self.model.start_attempts()
        self.in_flight += sorted(claimed.items())

    @precondition(lambda self: self.in_flight)
    @rule(index=picks, behaviour=behaviours)
    def finish_an_attempt_however_late(self, index, behaviour):
        room, attempt = self.in_flight.pop(index % len(self.in_flight))
        response, stores, answer = BEHAVIOURS[behaviour]
        if response:
            self.receiver.script(response, store=stores)
        self.world.sender.record([self.world.sender.perform(attempt)])
        post, target = self.announcement_at(*room)
        stored = self.receiver.announcements(post_id=post.id, destination=target.destination)
        message_id = stored[-1].message_id if stored else None
        number = attempt.announcement.attempts
        self.model.end_attempt(post, target, number, answer, stores, message_id)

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

    def follow_up(self, step):
        """Yields what reached the receiver, in an order that is the service's to choose."""
        earlier = len(self.receiver.events)
        while step():
            pass
        for event in self.receiver.events[earlier:]:
            yield (
                event.data,
                *self.announcement_at(event.data["post_id"], event.data["destination"]),
            )

    @rule()
    def update(self):
        for data, post, target in self.follow_up(self.world.update):
            assert post.terms.update_messages
            assert (post.content, target.state, target.withdrawn) == ("VISIBLE", "SENT", False)
            assert (data["revision"], words_in(data)) == (post.current.revision, post.current.words)
            assert post.current not in (target.carried, *target.updates)
            target.updates.append(post.current)
            post.record("MESSAGE_UPDATED", about=target)
        for post, target in self.model.announcements("SENT"):
            if post.terms.update_messages and not target.withdrawn:
                assert [target.carried, *target.updates][-1].words == post.current.words

    @rule()
    def retract(self):
        for _, post, target in self.follow_up(self.world.retract):
            post.record("RETRACTED", about=target)
        for post, target in self.model.announcements():
            events = self.receiver.retractions(post_id=post.id, destination=target.destination)
            retracted = {event.data["message_id"] for event in events}
            assert retracted - {None} == (target.receipts if target.withdrawn else set())
            assert target.withdrawn or not retracted

    @precondition(Comparison.may_erase)
    @rule(who=st.sampled_from(EVERYONE[:1] + EVERYONE), behaviour=behaviours)
    def erase(self, who, behaviour):
        for media in self.model.media.values():
            if media.state == "READY":
                told = self.desk.librarian.GetMedia(media_id=media.id).media
                self.follow_feed_to(told, unless_known=True)
        erasure_id, pseudonym = self.begin_erasure(who, self.world.sql)
        exhaust(self.world.service.eraser.run_once)
        self.model.erase(who.name, pseudonym)
        while self.in_flight:
            self.finish_an_attempt_however_late(0, behaviour)
        self.retract()
        # Sparing the second that the follower would wait for news.
        self.world.sql("UPDATE media_feed SET level_time = now()")
        exhaust(self.world.service.eraser.run_once)
        self.assert_erased(who, erasure_id)

    @rule(index=picks, who=st.sampled_from(EVERYONE))
    def read(self, index, who):
        self.compare(who, "GetPost", {"post_id": self.choose(index).id})
        self.assert_lists_as_modelled(who, page_size=3)
        listed = self.actors[who].ListPosts(
            awaiting_review=True, content_states=ANY_CONTENT, page_size=200
        )
        waiting = [post for post in self.model.posts.values() if post.awaits_review or post.pending]
        expected = {post.id for post in waiting if post.is_insider(who)}
        assert {post.post_id for post in listed.posts} == expected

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
        for post, target in self.model.announcements():
            events = self.receiver.announcements(post_id=post.id, destination=target.destination)
            assert [words_in(e.data) for e in events] == [each.words for each in target.landed]
            assert len(events) <= 1 + post.count("RISK_ACCEPTED", target)
            assert not events or target.state not in ("NOT_APPLICABLE", "FAILED", "CANCELLED")
        trails = {
            post.id: [(about.id, *facts) for about, facts in post.trail]
            for post in self.model.posts.values()
        }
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
        # No channel or room goes DOWN.
        breaker_faults=10**6,
    )
    seen = Counter()
    run_state_machine_as_test(
        lambda: CommunityMachine(
            world, receiver, approval_api.desk.neighbour(), window_ticks, seen
        ),
        settings=effort(12, stateful_step_count=30),
    )
    print(f"\ncompared: {dict(seen)}")
    events = ("ATTEMPT_ENDED", "EDITED", "EDIT_HELD", "MESSAGE_UPDATED", "RESTORED", "RETRACTED")
    assert {"replayed", "VERSION_CONFLICT", *(f"event {name}" for name in events)} <= set(seen)
    assert seen["ACTOR_ERASED"]
