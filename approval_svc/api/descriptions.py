"""Reads the fields that describe a media from a request."""

from typing import Any

from approval_svc.settings import Settings
from shared.rpc.fields import Fields


def read_description(fields: Fields, settings: Settings) -> dict[str, Any]:
    return {
        "title": fields.text("title", settings.max_title_length),
        "tags": read_labels(fields, "tags", settings),
        "references": read_labels(fields, "references", settings),
    }


def read_labels(fields: Fields, name: str, settings: Settings) -> list[str]:
    return fields.texts(name, settings.max_tags, settings.max_tag_length)
