from tests.support.calls import refused
from waybill.v1 import community_post_pb2 as pb

ALL_STATES = [state for state in pb.ContentState.values() if state]


def ids(reply):
    return [post.post_id for post in reply.posts]


def test_other_members_see_a_visible_post_without_its_private_parts(world):
    post = world.post()
    for seen in (
        world.member.GetPost(post_id=post.post_id).post,
        world.member.ListPosts().posts[0],
    ):
        assert seen.text == post.text
        assert not seen.operation_id
        assert not seen.HasField("announcement")
        assert not seen.HasField("receipt")


def test_a_blocked_post_is_seen_only_by_its_author_and_staff(world):
    visible, blocked = world.post(), world.post(alt_text="")
    with refused("POST_NOT_FOUND"):
        world.member.GetPost(post_id=blocked.post_id)
    assert ids(world.member.ListPosts(content_states=ALL_STATES)) == [visible.post_id]
    assert ids(world.member.ListPosts(content_states=["CONTENT_STATE_BLOCKED"])) == []
    for reader in (world.author, world.moderator, world.operator):
        assert ids(reader.ListPosts()) == [visible.post_id]
        assert ids(reader.ListPosts(content_states=ALL_STATES)) == [
            blocked.post_id,
            visible.post_id,
        ]


def test_a_delivery_filter_tells_a_member_nothing_of_other_members_posts(world):
    post = world.post()
    queued = {"delivery_states": ["DELIVERY_STATE_QUEUED"]}
    assert ids(world.author.ListPosts(**queued)) == [post.post_id]
    assert ids(world.member.ListPosts(**queued)) == []


def test_pages_are_newest_first_and_unmoved_by_new_posts(world):
    posts = [world.post().post_id for _ in range(5)]
    seen, token = [], ""
    for _ in range(3):
        page = world.member.ListPosts(community_id="hikers", page_size=2, page_token=token)
        seen += ids(page)
        token = page.next_page_token
        world.post()
    assert (seen, token) == (posts[::-1], "")


def test_a_page_token_is_bound_to_its_filters_and_tenant(world):
    world.post(), world.post()
    token = world.member.ListPosts(page_size=1).next_page_token
    stranger = world.new_tenant().actor("member")
    for reader, fields in [
        (world.member, {"page_token": token, "community_id": "hikers"}),
        (stranger, {"page_token": token}),
        (world.member, {"page_token": token[:-6]}),
        (world.member, {"page_token": "é"}),
    ]:
        with refused("INVALID_ARGUMENT") as error:
            reader.ListPosts(**fields)
        assert list(error.value.violations) == ["page_token"]


def test_links_go_to_members_and_moderators_but_not_to_operators(world):
    post = world.post()
    world.sql("UPDATE media_states SET poster_key = 'p' WHERE media_id = :id", id=post.media_id)
    links = [
        bool(reader.GetPost(post_id=post.post_id).post.attachment.poster.url)
        for reader in (world.member, world.moderator, world.operator)
    ]
    assert links == [True, True, False]
