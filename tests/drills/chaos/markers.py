"""Words that occur nowhere by chance, planted in everything that must stay private."""

import re
import secrets

PREFIX = "zqx"
TEXTS = ("caption", "alttext", "title", "tag", "note", "filename")


def marker(kind):
    """Letters and digits only, so that no quoting or escaping can disguise it."""
    return f"{PREFIX}{kind}{secrets.token_hex(6)}"


def caption_in(text):
    """Its marker names a caption, whatever a chat system makes of the rest."""
    found = re.search(f"{PREFIX}caption[0-9a-f]{{12}}", text)
    return found[0] if found else ""


def secret():
    """40 characters, which suit a signing key, an S3 key and base64 alike."""
    return f"{PREFIX}secret{secrets.token_hex(16)}"[:40]
