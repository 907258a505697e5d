"""What one tenant's clients know in common, and how they race and repeat their calls."""

from concurrent.futures import ThreadPoolExecutor

from tests.drills.chaos.communities import COLLECTIONS, COMMUNITIES, RELEASED, as_request
from tests.drills.chaos.journal import Person


class Sightings:
    """Posts or media as some client last saw them, which is often out of date."""

    def __init__(self):
        self.ids = []
        self._latest = {}

    def note(self, resource_id, resource):
        if self._latest.setdefault(resource_id, resource) is resource:
            self.ids.append(resource_id)
        self._latest[resource_id] = resource

    def recent(self, count):
        return [self._latest[each] for each in self.ids[-count:]]

    def pick(self, random, recent):
        """Mostly one of the latest, on which background work is still going on."""
        among = self.ids[-recent:] if random.random() < 0.7 else self.ids
        return self._latest[random.choice(among)] if among else None


class Crowd:
    def __init__(self, journal, tenant_id):
        self.journal = journal
        self.tenant_id = tenant_id
        self.posts, self.media = Sightings(), Sightings()
        self.operator = self.newcomer("operator")
        self.librarian = self.newcomer("librarian")
        self.members = [self.newcomer("member") for _ in range(4)]

    @property
    def communities(self):
        return COMMUNITIES if self.journal.upgraded else RELEASED

    def found(self, community_ids, chat_rooms):
        for each in community_ids:
            self.journal.ask(self.operator, "PutCommunity", community=as_request(each, chat_rooms))

    def put_collections(self):
        for name, approvals in COLLECTIONS.items():
            if name:
                rules = {"collection_id": name, "required_approvals": approvals}
                self.journal.ask(self.librarian, "PutCollection", collection=rules)

    def newcomer(self, role):
        return self.journal.newcomer(self.tenant_id, role)

    def member(self, actor_id):
        return Person(self.tenant_id, actor_id, "member")

    def ask(self, person, rpc, **fields):
        return self.send(self.journal.prepare(person, rpc, **fields))

    def send(self, call):
        reply = self.journal.send(call)
        if hasattr(reply, "post"):
            self.posts.note(reply.post.post_id, reply.post)
        elif hasattr(reply, "media") and reply.media.media_id:
            self.media.note(reply.media.media_id, reply.media)
        return reply

    def race(self, *calls):
        """Send these at the same moment. One call given twice is a double click."""
        if len(calls) == 1:
            return [self.send(*calls)]
        with ThreadPoolExecutor(len(calls)) as threads:
            return list(threads.map(self.send, calls))

    def send_carelessly(self, random, prepare):
        """Usually one call; else the same call twice at once, or two rivals for one version."""
        first, roll = prepare(), random.random()
        others = [first] if roll < 0.1 else [prepare()] if roll < 0.3 else []
        return self.race(first, *others)


def version_of(resource, random):
    """Now and then from a tab that has been open for too long."""
    return max(1, resource.version - (random.random() < 0.1))
