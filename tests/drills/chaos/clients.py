"""The mix of things that clients do, and the readers who follow the event feeds meanwhile."""

import threading
from itertools import chain

from tests.drills.chaos.crowd import Crowd
from tests.drills.chaos.media_clients import MediaClients
from tests.drills.chaos.post_clients import PostClients

TENANTS = ("acme", "globex")
_PAGE_SIZE = 200
_UPLOADS_AHEAD = 8


class Tenant:
    def __init__(self, journal, receiver, tenant_id):
        self.crowd = Crowd(journal, tenant_id)
        self.media = media = MediaClients(self.crowd)
        self.posts = posts = PostClients(self.crowd, receiver)
        self._weights = {
            posts.submit: 100,
            posts.edit: 8,
            posts.reword: 10,
            posts.review_words: 16,
            posts.delete: 4,
            posts.moderate: 3,
            posts.report: 1,
            posts.tend_announcement: 6,
            posts.retry_in_bulk: 0.2,
            posts.overstep: 0.3,
            media.look: 5,
            media.review: 6,
            media.retitle: 1.5,
            media.retry_inspection: 0.5,
            media.delete: 1.5,
            media.download: 1.5,
            self._replay_blindly: 10,
        }

    def act(self, random):
        (action,) = random.choices(list(self._weights), self._weights.values())
        action(random)

    def _replay_blindly(self, random):
        """Any acknowledged operation, however old, and whatever has become of its subject."""
        calls = self.crowd.journal.calls
        call = random.choice(calls[-50:] if random.random() < 0.5 else calls)
        if call.operation_id and call.replies:
            self.crowd.journal.send(call)


class Clients:
    def __init__(self, journal, receiver, uploads_per_post):
        self.tenants = [Tenant(journal, receiver, tenant_id) for tenant_id in TENANTS]
        self.uploads = 0
        self._uploads_per_post = uploads_per_post
        self._uploading = 0
        self._counting = threading.Lock()
        for tenant in self.tenants:
            tenant.crowd.found_communities()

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
