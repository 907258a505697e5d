"""Makes each call of both a service and its model, and compares the answers."""

from collections import defaultdict

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from tests.support.calls import Refusal, new_id
from tests.support.traces import is_done
from tests.support.waiting import eventually
from tests.unit.models.specification import Refused

# An index into whatever there is to choose from at that step.
picks = st.integers(0, 59)
# Most calls come from the right person with the right version, or a run would get nowhere.
drifts = st.sampled_from([0, 0, 0, 0, 0, 0, -1, 1])
_twists = st.sampled_from([None, None, "other actor", "other id"])


def now_and_then(choices):
    return st.sampled_from([None] * 2 * len(choices) + choices)


def pick(index, preferred, others):
    """Mostly one of `preferred`, if there are any."""
    choices = list(preferred if preferred and index < 48 else others)
    return choices[index % len(choices)]


def plain(message, path):
    """A field's value, with an enum's as its name without the prefix, and "" if it is not set."""
    name, _, rest = path.partition(".")
    field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
    if rest:
        return [plain(each, rest) for each in value] if field.is_repeated else plain(value, rest)
    if enum := field.enum_type:
        prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
        return enum.values_by_number[value].name.removeprefix(prefix) if value else ""
    return list(value) if field.is_repeated else value


def assert_shows(message, expected):
    assert {path: plain(message, path) for path in expected} == expected


def _assert_refused(refusal, expected):
    assert refusal, f"the call should have given {expected}"
    if expected.reason == "ACTOR_ERASED":
        # Some calls look at what they name first, which is no longer this person's.
        assert refusal.reason not in (None, "INTERNAL")
        return
    assert refusal.reason == expected.reason
    assert expected.metadata.items() <= refusal.metadata.items()


class Comparison(RuleBasedStateMachine):
    """A subclass names its RESOURCE and the fields of an EVENT."""

    def __init__(self, model, tenant, everyone, seen):
        super().__init__()
        self.model, self.seen = model, seen
        self.actors = {who: tenant.actor(*who.roles, name=who.name) for who in everyone}
        self.operator = tenant.actor("operator")
        self.custodian = tenant.actor("custodian")
        self.history, self.has_erased = [], False
        self._cursor, self._feed = "", defaultdict(dict)

    def change(self, who, rpc, **fields):
        self.history.append((who, rpc, fields | {"operation_id": new_id()}))
        return self.compare(*self.history[-1])

    def compare(self, who, rpc, fields):
        """Returns the service's reply, unless both refuse."""
        reply = refusal = shown = None
        try:
            reply = getattr(self.actors[who], rpc)(**fields)
            shown = getattr(reply, self.RESOURCE, None)
        except Refusal as error:
            refusal = error
        created_id = getattr(shown, f"{self.RESOURCE}_id", None)
        try:
            resource, replayed = self.model.call(who, rpc, fields, created_id)
        except Refused as expected:
            _assert_refused(refusal, expected)
            self.seen[expected.reason] += 1
            return None
        assert not refusal, f"{rpc} should have succeeded"
        assert getattr(reply, "replayed", False) == replayed
        if resource is None:
            assert not created_id
        elif shown is not None:
            assert_shows(shown, resource.as_shown_to(who))
        self.seen["replayed" if replayed else rpc] += 1
        return reply

    @precondition(lambda self: self.history)
    @rule(repeats=st.lists(st.tuples(picks, picks, _twists), min_size=1, max_size=4))
    def repeat_calls(self, repeats):
        for call, other, twist in repeats:
            who, rpc, fields = self.history[-1 - call % len(self.history)]
            other_who, _, other_fields = self.history[other % len(self.history)]
            if twist == "other id":
                fields = fields | {"operation_id": other_fields["operation_id"]}
            self.compare(other_who if twist == "other actor" else who, rpc, fields)

    def may_erase(self):
        """Once, and late, or little would be left for the other rules."""
        return len(self.history) > 15 and not self.has_erased

    def begin_erasure(self, who, sql):
        """The erasure's id, and the pseudonym."""
        erasure_id = self.custodian.EraseActor(actor_id=who.name).erasure.erasure_id
        self.model.forget_operations_of(who)
        self.seen["EraseActor"] += 1
        # The feed's old events are about to change.
        self.has_erased, self._cursor, self._feed = True, "", defaultdict(dict)
        [(pseudonym,)] = sql(f"SELECT pseudonym FROM erasures WHERE erasure_id = '{erasure_id}'")
        return erasure_id, pseudonym

    def assert_erased(self, who, erasure_id):
        assert is_done(self.custodian.GetErasure(erasure_id=erasure_id).erasure)
        for call in self.history:
            if call[0] == who:
                self.compare(*call)

    def assert_feed_tells(self, read_feed, trails):
        def caught_up():
            page = read_feed(after=self._cursor, page_size=7)
            self._cursor = page.cursor
            for event in page.events:
                known = self._feed[getattr(event, f"{self.RESOURCE}_id")]
                assert event.sequence not in known
                known[event.sequence] = tuple(plain(event, name) for name in self.EVENT)
                self.seen[f"event {plain(event, 'type')}"] += 1
            return sum(map(len, self._feed.values())) >= sum(map(len, trails.values()))

        eventually(caught_up, timeout=20, interval=0.001)
        assert self._feed.keys() == trails.keys()
        for key, trail in trails.items():
            told = [self._feed[key].get(n) for n in range(1, len(self._feed[key]) + 1)]
            assert self.in_order(told) == self.in_order(trail), f"{told} is not {trail}"

    def in_order(self, trail):
        """For a subclass to sort events whose order the contract leaves open."""
        return trail
