"""The title and tags that a cut took over from an earlier one, and whose they were."""

from collections.abc import Container, Iterable
from typing import Any


def without(words: Container[str], title: str, tags: Iterable[str]) -> dict[str, Any]:
    """A media's title and tags, less an erased person's words."""
    return {
        "title": "" if title in words else title,
        "tags": [tag for tag in tags if tag not in words],
    }
