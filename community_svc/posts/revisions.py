"""Replaces a post's content, and keeps what it had."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from community_svc.attachments.copies import Copies
from community_svc.db.changes import LockedPost
from community_svc.db.tables import revisions
from community_svc.domain import updates
from community_svc.domain.content import judge
from community_svc.domain.delivery import Policy
from community_svc.domain.post import Content, Post
from community_svc.domain.states import PostEventType
from community_svc.domain.terms import Terms


@dataclass(frozen=True)
class Revisions:
    copies: Copies
    policies: Mapping[str, Policy]

    def publish(self, locked: LockedPost, new: Post, terms: Terms, event: PostEventType) -> Post:
        """Make the content of `new` the locked post's next revision."""
        old, now = locked.post, locked.now
        _keep(locked.conn, old)
        before, after = set(old.content.media_ids), set(new.content.media_ids)
        new = new.next_version(now)._replace(revision=old.revision + 1, pending=None)
        # What members already see stays; anything new to them is under today's terms.
        if after - before or not old.visible:
            new = new._replace(requires_approval=terms.require_approval)
        new = judge(new, locked.media, now, file_removed=bool(before - after))
        if terms.update_messages and _as_shown(new.content) != _as_shown(old.content):
            for each in new.announcements:
                new = new.with_announcement(updates.order(each, now, self.policies[each.channel]))
        return self.save(locked, new, event)

    def approve(self, locked: LockedPost, post: Post, terms: Terms, event: PostEventType) -> Post:
        """Let through whatever waits for a moderator."""
        post = post._replace(awaits_review=False)
        if post.pending:
            return self.publish(locked, post._replace(content=post.pending), terms, event)
        return locked.save(judge(post.next_version(locked.now), locked.media, locked.now), event)

    def save(self, locked: LockedPost, new: Post, event: PostEventType) -> Post:
        """For a change that may add or remove files."""
        saved = locked.save(new, event)
        changed = set(locked.post.media_ids) ^ set(new.media_ids)
        self.copies.order_or_retire(locked.conn, *(locked.media[each] for each in changed))
        return saved


def _as_shown(content: Content) -> tuple[str, list[str]]:
    return content.text, [file.alt_text for file in content.attachments]


def _keep(conn: sa.Connection, post: Post) -> None:
    text, files, has_posting_rights = post.content
    conn.execute(
        sa.insert(revisions).values(
            post_id=post.post_id,
            revision=post.revision,
            text=text,
            attachments=[{"media_id": str(f.media_id), "alt_text": f.alt_text} for f in files],
            has_posting_rights=has_posting_rights,
        )
    )
