"""The mix of things that clients do, and the readers who follow the event feeds meanwhile."""

import threading
from itertools import chain

from tests.drills.chaos.communities import COMMUNITIES, RELEASED
from tests.drills.chaos.crowd import Crowd
from tests.drills.chaos.media_clients import MediaClients
from tests.drills.chaos.post_clients import PostClients

TENANTS = ("acme", "globex")
_PAGE_SIZE = 200
_UPLOADS_AHEAD = 8
# At this many uploads to a post, the weights below are as they stand.
_USUAL_UPLOADS = 0.05


class Tenant:
    def __init__(self, journal, receiver, tenant_id, zeal):
        """`zeal` scales all that is done beside posting."""
        self.crowd = Crowd(journal, tenant_id)
        self.media = media = MediaClients(self.crowd)
        self.posts = posts = PostClients(self.crowd, receiver)
        self._released = {
            posts.submit: 100 / zeal,
            posts.edit: 8,
            posts.delete: 4,
            posts.moderate: 3,
            posts.report: 1,
            posts.tend_announcement: 6,
            posts.retry_in_bulk: 0.2,
            posts.overstep: 0.3,
            media.look: 5,
            media.review: 8,
            media.retitle: 1.5,
            media.delete: 1.5,
            media.download: 1.5,
            self._replay_blindly: 10,
        }
        self._all = self._released | {
            posts.reword: 10,
            posts.review_words: 12,
            media.retry_inspection: 0.5,
            media.reopen: 1.5,
            media.hold: 0.6,
            media.release_hold: 0.8,
        }

    def act(self, random):
        weights = self._all if self.crowd.journal.upgraded else self._released
        (action,) = random.choices(list(weights), weights.values())
        action(random)

    def _replay_blindly(self, random):
        """Any acknowledged operation, however old, and whatever has become of its subject."""
        calls = self.crowd.journal.calls
        call = random.choice(calls[-50:] if random.random() < 0.5 else calls)
        if call.operation_id and call.replies:
            self.crowd.journal.send(call)


class Clients:
    def __init__(self, journal, receiver, uploads_per_post):
        zeal = uploads_per_post / _USUAL_UPLOADS
        self.tenants = [Tenant(journal, receiver, tenant_id, zeal) for tenant_id in TENANTS]
        self._journal = journal
        self.uploads = 0
        self._uploads_per_post = uploads_per_post
        self._uploading = 0
        self._counting = threading.Lock()
        for tenant in self.tenants:
            tenant.crowd.found(RELEASED, {})

    def take_up_the_new(self, chat_rooms):
        """Once the upgrade has ended."""
        for tenant in self.tenants:
            tenant.crowd.found([name for name in COMMUNITIES if name not in RELEASED], chat_rooms)
            tenant.crowd.put_collections()
        self._journal.upgraded = True

    @property
    def posts(self):
        return sum(len(tenant.crowd.posts.ids) for tenant in self.tenants)

    @property
    def files(self):
        return dict(chain.from_iterable(tenant.media.files.items() for tenant in self.tenants))

    @property
    def downloads(self):
        return [download for tenant in self.tenants for download in tenant.media.downloads]

    def act(self, random):
        tenant = random.choice(self.tenants)
        with self._counting:
            due = _UPLOADS_AHEAD + self.posts * self._uploads_per_post
            # The rare extra upload gets a crowd going again whose media has all been deleted.
            uploads = self.uploads + self._uploading < due or random.random() < 0.002
            self._uploading += uploads
        if not uploads:
            tenant.act(random)
            return
        completed = tenant.media.upload(random)
        with self._counting:
            self._uploading -= 1
            self.uploads += completed


class FeedReader:
    """Follows one tenant's feed by its cursor alone, from before the first fault to the end."""

    def __init__(self, crowd, rpc):
        self.rpc = rpc
        self.events = []
        self._crowd = crowd
        self._cursor = ""

    def catch_up(self):
        while True:
            page = self._crowd.journal.read_page(
                self._crowd.operator, self.rpc, after=self._cursor, page_size=_PAGE_SIZE
            )
            self.events += page.events
            self._cursor = page.cursor
            if len(page.events) < _PAGE_SIZE:
                return
