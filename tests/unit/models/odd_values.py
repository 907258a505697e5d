"""Values that a protobuf field can carry and that a careless service would trip over."""

import base64
import json
import random

from google.protobuf.descriptor import FieldDescriptor
from hypothesis import strategies as st

_MAX_UUID = "ffffffff-ffff-ffff-ffff-ffffffffffff"
_INT32 = [0, 1, -1, 200, 201, 2**31 - 1, -(2**31)]
_INT64 = [*_INT32, 2**31, 2**63 - 1, -(2**63)]
# Just inside and outside of what Timestamp and Duration allow.
_SECONDS = [*_INT64, -62135596800, -62135596801, 253402300799, 253402300800, 315576000001]


def widest(length, seed=0):
    """Four bytes for each character, and nothing that Postgres could compress."""
    return "".join(map(chr, random.Random(seed).choices(range(0x20000, 0x2A6DF), k=length)))


def _mostly(usual, rare):
    return st.sampled_from([usual, usual, usual, rare]).flatmap(lambda chosen: chosen)


_TRICKY = [
    *(
        "",
        " ",
        "\0",
        "a\0b",
        "\r\n",
        "\ufeff",
        "\uffff",
        "\U0010ffff",
        "\u202e",
        "e" + "\u0301" * 60,
    ),
    *("'", '"', "\\", "%", "%s", "%(a)s", ":a", "$1", "{}", "{0}", "NULL", "\\u0000", "a & !b:*"),
    *("..", "../..", "/", "//", "?a=b#c", "-1", "0", "٣", "²", "9" * 19, "9" * 255, "ß" * 64),
    *("\ufdfa" * 64, "\ufdfa" * 255, "https://{post_id}{", "A" * 64, _MAX_UUID, f"{{{_MAX_UUID}}}"),
    *(widest(length) for length in (64, 65, 255, 256, 1000, 1500, 2000, 2001, 20_000)),
]
texts = st.sampled_from(_TRICKY) | st.text(max_size=30) | st.uuids().map(str)

_numbers = st.sampled_from([*_INT64, 2**63, 10**30, 0.5, 1e308, float("nan"), True, None, "1"])
_counts = _mostly(st.sampled_from([0, 1, 2**31 - 1, 2**31, 2**63 - 1]), _numbers)
_uuids = st.sampled_from([_MAX_UUID, _MAX_UUID.replace("f", "0")]) | st.uuids().map(str)
_times = st.sampled_from(
    ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2020-01-01T00:00:00Z", "infinity"]
)
_areas = st.sampled_from(["", "originals", "posters", "previews", "../"])
_json = st.recursive(_numbers | texts | st.just("\ud800"), st.lists, max_leaves=4)
# By RPC, the shapes that its tokens have.
_FEED = _counts | st.tuples(_counts, _counts, _uuids, _counts)
_POSITIONS = {
    "ListCommunityTerms": st.tuples(_times, texts),
    "ListCommunities": st.tuples(_times, texts),
    "ListHeldBackMediaEvents": st.tuples(_FEED, st.lists(_counts, max_size=3)),
    "ListMediaEvents": _FEED,
    "ListPostEvents": _FEED,
    "Reconcile": st.tuples(_areas, texts),
    "SearchMedia": st.tuples(st.tuples(_uuids, _uuids), st.tuples(_counts, _uuids)),
}


def forged_tokens(rpc, scope):
    """Tokens with the right scope, and so the part of them that the service goes on to use."""
    positions = _POSITIONS.get(rpc, st.tuples(_uuids | _counts))
    bodies = _mostly(positions, _json).map(json.dumps)
    raw = _mostly(bodies.map(str.encode), st.sampled_from([b"", b"\xff", b"[" * 5000]))
    tokens = raw.map(lambda body: base64.urlsafe_b64encode(scope + body).decode())
    re_encodings = [str] * 6 + [
        str.lower,
        lambda t: t.rstrip("="),
        lambda t: f"{t}\n",
        "é{}".format,
    ]
    return st.builds(lambda token, spoil: spoil(token), tokens, st.sampled_from(re_encodings))


def odd_values(field, known_ids):
    """For any field, by its descriptor."""
    if field.is_repeated:
        single = _single(field, known_ids)
        return st.lists(single, max_size=3) | st.builds(
            lambda value, count: [value] * count, single, st.sampled_from([50, 51])
        ).filter(lambda values: len(str(values)) < 40_000)
    return _single(field, known_ids)


def _single(field, known_ids):
    if field.enum_type:
        return st.sampled_from([*field.enum_type.values_by_number, 99, -1, 2**31 - 1])
    if field.message_type:
        return _message(field.message_type)
    if field.name.endswith("_id"):
        known = st.sampled_from(range(len(known_ids))).map(known_ids.__getitem__)
        return _mostly(known | _uuids, texts)
    return {
        FieldDescriptor.TYPE_STRING: texts,
        FieldDescriptor.TYPE_DOUBLE: st.floats(),
        FieldDescriptor.TYPE_BOOL: st.booleans(),
        FieldDescriptor.TYPE_INT32: st.sampled_from(_INT32),
        FieldDescriptor.TYPE_INT64: st.sampled_from(_INT64) | st.integers(0, 2**35),
    }[field.type]


def _message(descriptor):
    if descriptor.name == "FieldMask":
        paths = st.sampled_from(["*", "text", "title", "tags", "media_id", "tags.0", "version"])
        return st.fixed_dictionaries({"paths": st.lists(paths | texts, max_size=3)})
    parts = st.fixed_dictionaries(
        {"seconds": st.sampled_from(_SECONDS), "nanos": st.sampled_from([*_INT32, 999_999_999])}
    )
    if descriptor.name == "Duration":
        # A wait that is valid would be spent.
        odd = parts.filter(lambda wait: not 0.01 < wait["seconds"] + wait["nanos"] / 1e9 <= 30)
        return odd | st.fixed_dictionaries({"nanos": st.integers(0, 10**6)})
    assert descriptor.name == "Timestamp"
    return parts


def leaves(descriptor, path=()):
    """The path and descriptor of each field, down to the well-known types."""
    for field in descriptor.fields:
        if field.message_type and field.message_type.file.package == "waybill.v1":
            yield from leaves(field.message_type, (*path, field.name))
        else:
            yield (*path, field.name), field


claims = st.dictionaries(
    st.sampled_from(["sub", "tenant", "roles", "aud", "exp", "nbf", "iat", "iss", "jti"]),
    _json.filter(lambda value: len(json.dumps(value)) < 1500)
    | st.sampled_from([float("inf"), {}, {"a": 1}, [["member"]], ["service"], "member"]),
    min_size=1,
    max_size=2,
)
headers = st.dictionaries(
    st.sampled_from(["alg", "kid", "crit", "b64", "typ"]),
    st.sampled_from(["none", "RS256", "waybill-service", "", None, False, 1, [], ["b64"], {}]),
    max_size=1,
)
