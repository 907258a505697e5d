"""The files that clients upload. No two have the same bytes."""

import hashlib
from typing import NamedTuple

from tests.drills.chaos.markers import marker
from tests.support import make_media

_SHARES = {"photo": 80, "video": 10, "photo in two parts": 3, "not media": 4, "wrong checksum": 3}


class File(NamedTuple):
    """What the checker needs to know of an upload."""

    sha256: str
    is_usable: bool


def make_file(random, kind=None):
    """Its bytes, the checksum to declare (which may be none), and the facts to check it by."""
    kind = kind or random.choices(list(_SHARES), _SHARES.values())[0]
    picture = make_media.noise((64, 48), random.getrandbits(64))
    if kind == "video":
        title = {"title": marker("title")}
        content = make_media.clip((64, 48), 0.3, paint=lambda _: picture, metadata=title)
    elif kind == "not media":
        content = marker("note").encode() * 50
    else:
        content = make_media.photo(picture=picture)
    if kind == "photo in two parts":
        content += random.randbytes(5 * 2**20)
    sha256 = hashlib.sha256(content).hexdigest()
    declared = "0" * 64 if kind == "wrong checksum" else random.choice(["", sha256])
    return content, declared, File(sha256, kind not in ("not media", "wrong checksum"))
