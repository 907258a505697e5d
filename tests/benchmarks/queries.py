"""The calls that are timed on a seeded database. Each draws its arguments and checks its reply."""

import base64
from functools import partial

from shared.db.paging import PageRequest, scope_of
from tests.benchmarks.seeding import COUNTS, ROWS_PER_CODE, ROWS_PER_SPOKEN_CODE, word
from tests.support.calls import new_id
from waybill.v1 import community_post_pb2 as posts_pb
from waybill.v1 import media_approval_pb2 as media_pb

PAGE_SIZE = 20


def _shown(reply, media):
    snippets = [match.snippet for match in reply.matches if match.media_id == media.media_id]
    return " ".join([media.title, *media.tags, *media.suggested_tags, *snippets])


class Queries:
    """Each method returns how many items its reply held."""

    def __init__(self, tenant, rows, chance):
        self._staff = tenant.actor("librarian", "reviewer", "moderator", "operator")
        self._member = tenant.actor("member")
        self._rows, self._chance = rows, chance

    def by_name(self, feed_positions):
        zipf, search, media, posts = self._zipf, self._search, self._media, self._posts
        words, any_below = COUNTS["words"], self._any_below

        def collection():
            return word("collection", zipf(COUNTS["collections"]))

        def member():
            return f"member-{zipf(COUNTS['members'])}"

        def community():
            return f"community-{zipf(COUNTS['communities'])}"

        return {
            "Search, rare word": lambda: search(
                word("code", any_below(self._rows // ROWS_PER_CODE))
            ),
            "Search, common word": lambda: search(word("word", any_below(6))),
            "Search, word of any frequency": lambda: search(word("word", zipf(words))),
            "Search, prefix": lambda: search(word("word", zipf(words))[:4]),
            "Search, CJK": lambda: search(word("cjk", zipf(words))),
            "Search, word and tag": lambda: search(
                word("word", zipf(100)), word("tag", zipf(COUNTS["tags"]))
            ),
            "Search, rare spoken word": lambda: search(
                word("spoken code", any_below(self._rows // ROWS_PER_SPOKEN_CODE))
            ),
            "Search, three spoken words": lambda: search(
                " ".join(word("word", zipf(1000)) for _ in range(3))
            ),
            "Search, question": lambda: self._ask([word("word", zipf(words)) for _ in range(6)]),
            "ListMedia": media,
            "ListMedia by state": lambda: media(
                states=[self._one_of(media_pb, "MEDIA_STATE", "READY", "REJECTED", "FAILED")]
            ),
            "ListMedia by collection": lambda: media(collection=collection()),
            "ListMedia by uploader": lambda: media(uploader_id=member()),
            "ListMedia by collection and uploader": lambda: media(
                collection=collection(), uploader_id=member()
            ),
            "ListMedia by reference": lambda: media(
                reference=f"ticket-{any_below(self._rows // 3)}"
            ),
            "ListPosts": partial(posts, self._member),
            "ListPosts by community": lambda: posts(self._member, community_id=community()),
            "ListPosts by author": lambda: posts(self._member, author_id=member()),
            "ListPosts by community and author": lambda: posts(
                self._member, community_id=community(), author_id=member()
            ),
            "ListPosts by community and content states": lambda: posts(
                self._staff,
                community_id=community(),
                content_states=[
                    posts_pb.CONTENT_STATE_BLOCKED,
                    posts_pb.CONTENT_STATE_PENDING_APPROVAL,
                ],
            ),
            "ListPosts by delivery state": lambda: posts(
                self._staff,
                delivery_states=[
                    self._one_of(posts_pb, "DELIVERY_STATE", "FAILED", "UNKNOWN", "QUEUED", "SENT")
                ],
            ),
            "ListPosts by retraction state": lambda: posts(
                self._staff,
                retraction_states=[self._one_of(posts_pb, "RETRACTION_STATE", "FAILED", "PENDING")],
            ),
            "ListPosts by channel": lambda: posts(self._staff, channel="mirror"),
            "ListPosts awaiting review": lambda: posts(self._staff, awaiting_review=True),
            "ClaimNextReview": lambda: self._claim(
                self._chance.choice(["", word("collection", 1)])
            ),
            "ListMediaEvents": self._feed(self._staff.ListMediaEvents, feed_positions["approval"]),
            "ListPostEvents": self._feed(self._staff.ListPostEvents, feed_positions["community"]),
        }

    def _any_below(self, count):
        # Unlike randrange, this takes one draw whatever the count, so both sizes stay in step.
        return 1 + int((count - 1) * self._chance.random())

    def _zipf(self, count):
        return int(count ** self._chance.random())

    def _one_of(self, module, prefix, *names):
        return getattr(module, f"{prefix}_{self._chance.choice(names)}")

    def _search(self, query, *tags):
        found = self._staff.SearchMedia(query=query, tags=tags, page_size=PAGE_SIZE)
        for media in found.media:
            assert media.state == media_pb.MEDIA_STATE_APPROVED
            assert any(each in _shown(found, media) for each in query.split())
            assert set(tags) <= set(media.tags)
        return len(found.media)

    def _ask(self, words):
        found = self._staff.SearchMedia(query=" ".join(words), match_any=True, page_size=PAGE_SIZE)
        assert all(any(each in _shown(found, media) for each in words) for media in found.media)
        return len(found.media)

    def _media(self, **filters):
        found = self._staff.ListMedia(**filters, page_size=PAGE_SIZE).media
        for media in found:
            assert media.state in filters.get("states", [media.state])
            assert media.collection == filters.get("collection", media.collection)
            assert media.uploader_id == filters.get("uploader_id", media.uploader_id)
            assert filters.get("reference", media.references[0]) in media.references
        return len(found)

    def _posts(self, actor, **filters):
        found = actor.ListPosts(**filters, page_size=PAGE_SIZE).posts
        for post in found:
            assert post.community_id == filters.get("community_id", post.community_id)
            assert post.author_id == filters.get("author_id", post.author_id)
            assert post.content_state in filters.get("content_states", [post.content_state])
            if filters.get("awaiting_review"):
                assert post.content_state == posts_pb.CONTENT_STATE_PENDING_APPROVAL
            assert actor is self._member or any(
                each.channel == filters.get("channel", each.channel)
                and each.state in filters.get("delivery_states", [each.state])
                and each.retraction_state
                in filters.get("retraction_states", [each.retraction_state])
                for each in post.announcements
            )
        return len(found)

    def _claim(self, collection):
        media = self._staff.ClaimNextReview(operation_id=new_id(), collection=collection).media
        assert media.reviewer_id == self._staff.id
        return 1

    def _feed(self, call, positions):
        """Reads on from events anywhere in the feed, as if a reader had got that far."""
        scope = base64.urlsafe_b64decode(call(page_size=1).cursor)[: len(scope_of())]
        cursor_at = PageRequest(PAGE_SIZE, "", scope).token_for

        def read():
            after = cursor_at(self._chance.choice(positions))
            return len(call(after=after, page_size=PAGE_SIZE).events)

        return read
