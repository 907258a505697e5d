import pytest

from shared.jobs.queue import Job
from tests.support.calls import refused
from tests.support.community_world import content, delivery
from tests.support.loopback_http import Response
from waybill.v1 import community_post_pb2 as pb


def apply_terms(world, community_id):
    (job,) = world.operator.ListJobs(kind="apply_community_terms").jobs
    assert job
    world.service.communities.apply_terms(Job(world.tenant.id, variant=community_id))


def test_replacing_a_community_needs_its_version(world):
    assert world.community("hikers").version == 1
    for stale in (0, 2):
        with refused("VERSION_CONFLICT") as error:
            world.community("hikers", stale, destination="elsewhere")
        assert error.value.metadata == {"current_version": "1"}
    assert world.community("hikers", 1, destination="elsewhere").version == 2
    assert world.operator.GetCommunity(community_id="hikers").community.destination == "elsewhere"
    with refused("COMMUNITY_NOT_FOUND"):
        world.community("nowhere", 1)


def test_communities_are_listed_newest_first(world):
    world.community("bakers"), world.community("rowers")
    first = world.operator.ListCommunities(page_size=2)
    rest = world.operator.ListCommunities(page_token=first.next_page_token)
    listed = [c.community_id for c in (*first.communities, *rest.communities)]
    assert listed == ["rowers", "bakers", "hikers"]


def test_a_member_browses_the_terms_of_a_community_and_not_its_rooms(world):
    mirrors = [{"channel": world.channel, "destination": "staff"}]
    world.community("bakers", require_approval=True, review_posts=True, mirrors=mirrors)

    [bakers] = world.member.ListCommunityTerms(page_size=1).communities

    assert bakers == pb.Community(community_id="bakers", require_approval=True, review_posts=True)


def test_callers_learn_who_they_are(world):
    me = world.tenant.actor("viewer", "member", "astronaut", name="member-7").GetCaller()

    assert (me.tenant_id, me.actor_id) == (world.tenant.id, "member-7")
    assert me.roles == ["member", "viewer"]


def test_a_tenant_can_name_only_the_channels_it_may_use(make_world):
    with refused("INVALID_ARGUMENT") as error:
        make_world({"tenants": ["someone-else"]})
    assert list(error.value.violations) == ["community.channel"]


@pytest.mark.parametrize("template", ["javascript:x", "https://a/{author}", "https://a/{0.x} b"])
def test_a_link_template_is_a_web_address_with_known_placeholders(world, template):
    with refused("INVALID_ARGUMENT"):
        world.community("bakers", post_url_template=template)


def test_the_announcement_carries_the_posts_link(world, receiver):
    world.community("a/b c", post_url_template="https://example.com/{community_id}/{post_id}")
    post = world.post(community_id="a/b c")
    world.send()
    (message,) = receiver.announcements()
    assert message.data["post_url"] == f"https://example.com/a%2Fb%20c/{post.post_id}"


def test_opening_the_gate_releases_waiting_posts_and_closing_it_hides_none(world):
    world.community("gated", require_approval=True)
    waiting, shown = world.post(community_id="gated"), world.post()
    world.community("gated", 1, require_approval=False)
    apply_terms(world, "gated")
    assert (content(world.read(waiting)), delivery(world.read(waiting))) == ("VISIBLE", "QUEUED")
    world.community("hikers", 1, require_approval=True)
    assert content(world.edit(shown, text="Still here")) == "VISIBLE"
    assert content(world.edit(shown, media_id=world.media())) == "PENDING_APPROVAL"


def test_a_refused_post_follows_its_community_but_a_doubtful_one_stays(world, receiver):
    receiver.script(Response(404))
    receiver.script(Response(502))
    failed, unknown = world.post(), world.post()
    world.send()
    world.community("hikers", 1, destination="new-room")
    for post in (failed, unknown):
        world.author.RetryAnnouncement(
            post_id=post.post_id, accept_duplicate_risk=True, expected_attempts=1
        )
    world.send()
    arrived = {m.data["post_id"]: m.data["destination"] for m in receiver.announcements()}
    assert arrived == {failed.post_id: "new-room", unknown.post_id: "hikers"}


@pytest.mark.parametrize("moved_by", ["the job", "the old channel"])
def test_queued_posts_move_to_the_communitys_new_channel(world, moved_by):
    post = world.post()
    world.community("hikers", 1, channel=f"{world.channel}-other")
    if moved_by == "the job":
        apply_terms(world, "hikers")
    else:
        assert world.send() == 0
    (attempt,) = world.service.sender(f"{world.channel}-other").claim(1)
    assert str(attempt.announcement.post_id) == post.post_id
