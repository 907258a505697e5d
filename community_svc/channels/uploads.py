"""Requests that carry their posters with them. A stored body is text, so they wait in base64."""

import base64
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from urllib3 import encode_multipart_formdata
from urllib3.fields import RequestField

from community_svc.channels import messages

# For all of a message's posters, which its row holds until it is sent. Ten usual ones need a fifth.
MAX_BYTES = 5_000_000

# Form field -> file name and JPEG
Posters = Mapping[str, tuple[str, bytes]]


def pack(payload: dict[str, Any], posters: Posters) -> bytes:
    encoded = {
        field: [name, base64.b64encode(jpeg).decode()] for field, (name, jpeg) in posters.items()
    }
    return messages.encode({"payload": payload, "posters": encoded})


def unpack(body: bytes) -> tuple[dict[str, Any], Posters]:
    packed = json.loads(body)
    posters = packed["posters"].items()
    return packed["payload"], {
        field: (name, base64.b64decode(jpeg)) for field, (name, jpeg) in posters
    }


def form(fields: Mapping[str, str], posters: Posters) -> tuple[bytes, str]:
    """A multipart body and its content type. A resend has the same bytes."""
    parts = [RequestField.from_tuples(name, value) for name, value in fields.items()]
    for field, (name, jpeg) in posters.items():
        parts.append(RequestField.from_tuples(field, (name, jpeg, "image/jpeg")))
    # No content can hold its own hash.
    boundary = hashlib.sha256(repr((fields, posters)).encode()).hexdigest()
    return encode_multipart_formdata(parts, boundary)
