"""Giving media words that are said or shown, with no model, and finding what is left of them."""

from contextlib import closing
from datetime import timedelta

from approval_svc.db.content import write_passages
from approval_svc.domain.passages import Passage
from approval_svc.domain.states import MatchSource
from tests.support.make_media import clip

CLIP = clip((32, 32), seconds=60, rate=1, audio=None)


def cue(start, text, seconds=2):
    offset = timedelta(seconds=start)
    return {"offset": offset, "end_offset": offset + timedelta(seconds=seconds), "text": text}


def set_understand(librarian, name, understand=True):
    collection = librarian.GetCollection(collection_id=name).collection
    collection.understand = understand
    librarian.PutCollection(collection=collection, expected_version=collection.version)


def show(desk, media, text, seconds=None):
    offset = None if seconds is None else timedelta(seconds=seconds)
    with desk.parts.db.transaction() as conn:
        write_passages(conn, desk.row(media), MatchSource.PICTURE, [Passage(offset, None, text)])


def words_left(desk, word):
    """The tables, and the folders of the bucket, that hold this word."""
    tables = desk.sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
    holding = "SELECT 1 FROM {} AS each WHERE each::text ILIKE %s LIMIT 1"
    found = {name for (name,) in tables if desk.sql(holding.format(name), f"%{word}%")}
    minio = desk.servers.minio()
    for entry in minio.list_objects(desk.store.name, recursive=True):
        if desk.tenant.id in entry.object_name:
            with closing(minio.get_object(desk.store.name, entry.object_name)) as body:
                if word.lower().encode() in body.read().lower():
                    found.add(entry.object_name.partition("/")[0])
    return sorted(found)
