"""Words that occur nowhere by chance, planted in everything that must stay private."""

import secrets

PREFIX = "zqx"
TEXTS = ("caption", "alttext", "title", "tag", "note", "filename")


def marker(kind):
    """Letters and digits only, so that no quoting or escaping can disguise it."""
    return f"{PREFIX}{kind}{secrets.token_hex(6)}"


def secret():
    """40 characters, which suit a signing key, an S3 key and base64 alike."""
    return f"{PREFIX}secret{secrets.token_hex(16)}"[:40]
