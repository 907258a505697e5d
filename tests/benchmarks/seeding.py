"""Fills a migrated database with media, posts and events, as years of use would.

One tenant has nine rows in ten. Words, tags, collections, communities and members follow Zipf's
law, so at ten times the rows each matches ten times as many. Only codes are as rare at any size:
each is in ten titles. Every second approved video has a transcript of eight cues of eight words,
which follow the same law. Each spoken code is in about ten of those.
"""

import random
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import sqlalchemy as sa

from approval_svc.domain import search_terms

TENANT = "acme"
COUNTS = {
    "words": 20_000,
    "tags": 500,
    "collections": 30,
    "files": 5000,
    "members": 5000,
    "communities": 200,
}
ROWS_PER_CODE = 50
ROWS_PER_SPOKEN_CODE = 80

_BULK_SETTINGS = {
    "work_mem": "256MB",
    "maintenance_work_mem": "1GB",
    "enable_nestloop": "off",
    "enable_mergejoin": "off",
    "jit": "off",
}
_TIMELINE = f"""
    CREATE TEMPORARY TABLE timeline AS
    SELECT n, time, random() AS fate,
           CASE WHEN random() < 0.9 THEN '{TENANT}' ELSE 'tenant-' || n % 40 END AS tenant_id,
           (lpad(to_hex((extract(epoch FROM time) * 1000)::bigint), 12, '0')
            || '7' || left(md5(n::text), 19))::uuid AS id
    FROM generate_series(1, :rows) AS n,
         LATERAL (SELECT now() - interval '1095 days' * (1 - n::float / :rows)) AS past (time)
"""
_SECONDARY_INDEXES = """
    SELECT indexrelid::regclass::text, replace(pg_get_indexdef(indexrelid), ' ON ONLY ', ' ON ')
    FROM pg_index JOIN pg_class ON pg_class.oid = indrelid
    WHERE relname IN (
        'media', 'media_events', 'posts', 'attachments', 'announcements', 'post_events'
    ) AND NOT indisunique AND pg_table_is_visible(indrelid)
"""


@cache
def word(kind, rank):
    """The word of this kind that is the `rank`th most frequent."""
    chance = random.Random(f"{kind} {rank}")
    match kind:
        case "cjk":
            return "".join(chr(0x4E00 + chance.randrange(3000)) for _ in range(2))
        case "code":
            return f"sku{rank:06}"
        case "spoken code":
            return f"err{rank:06}"
        case "file":
            return f"IMG_{rank:04}.jpg"
    syllables = range(chance.randint(3, 4))
    return "".join(chance.choice("bcdfghklmnprstvw") + chance.choice("aeiou") for _ in syllables)


def seed(database_url, service, rows, script=None, transcripts=True):
    values = COUNTS | {"rows": rows, "codes": rows // ROWS_PER_CODE, "transcripts": transcripts}
    values["spoken_codes"] = rows // ROWS_PER_SPOKEN_CODE
    script = script or Path(__file__).with_name(f"seed_{service}.sql").read_text(encoding="utf-8")
    with connected(database_url, service) as conn:
        for name, value in _BULK_SETTINGS.items():
            conn.exec_driver_sql(f"SET {name} = '{value}'")
        conn.exec_driver_sql("SELECT setseed(0.5)")
        if service == "approval":
            _load_vocabulary(conn, values)
        # Building them afterwards takes a fraction of the time.
        indexes = conn.exec_driver_sql(_SECONDARY_INDEXES).all()
        for name, _ in indexes:
            conn.exec_driver_sql(f"DROP INDEX {name}")
        for statement in (_TIMELINE, *script.split(";\n")):
            conn.execute(sa.text(statement), values)
        for _, definition in indexes:
            conn.exec_driver_sql(definition)
        if service == "approval":
            _check_terms(conn)


@contextmanager
def connected(database_url, service):
    engine = sa.create_engine(
        database_url.replace("postgresql:", "postgresql+psycopg:"),
        poolclass=sa.NullPool,
        isolation_level="AUTOCOMMIT",
    )
    with engine.connect() as conn:
        conn.exec_driver_sql(f"SET search_path = {service}, public")
        yield conn


def _load_vocabulary(conn, values):
    """Each word with its search terms. Those of a media are the union of its words'."""
    blank = {"title": "", "tags": [], "filename": "", "suggested_tags": [], "collection": ""}
    kinds = {
        "word": (values["words"], lambda text: {"title": text}),
        "cjk": (values["words"], lambda text: {"title": text}),
        "code": (values["codes"], lambda text: {"title": text}),
        "tag": (values["tags"], lambda text: {"tags": [text]}),
        "collection": (values["collections"], lambda text: {"collection": text}),
        "file": (values["files"], lambda text: {"filename": text, "suggested_tags": ["landscape"]}),
    }
    conn.exec_driver_sql(
        "CREATE TEMPORARY TABLE vocabulary (kind text, rank int, text text, terms text)"
    )
    with conn.connection.driver_connection.cursor().copy("COPY vocabulary FROM STDIN") as copy:
        for kind, (count, fields) in kinds.items():
            for rank in range(1, count + 1):
                text = word(kind, rank)
                copy.write_row((kind, rank, text, search_terms.of_media(blank | fields(text))))
        for kind, count in ("word", values["words"]), ("spoken code", values["spoken_codes"]):
            for rank in range(1, count + 1):
                terms = search_terms.of_content([text := word(kind, rank)])
                copy.write_row((f"said {kind}", rank, text, terms))
    conn.exec_driver_sql("ANALYZE vocabulary")


def _check_terms(conn):
    same = sa.text("SELECT CAST(:seeded AS tsvector) = CAST(:real AS tsvector)")
    for row in conn.exec_driver_sql("SELECT * FROM media WHERE state = 'APPROVED' LIMIT 100").all():
        real = search_terms.of_media(row._asdict())
        assert conn.scalar(same, {"seeded": row.search_terms, "real": real})
    spoken = """
        SELECT content_terms, ARRAY(
            SELECT text FROM passages WHERE (tenant_id, media_id) = (m.tenant_id, m.media_id)
            ORDER BY number)
        FROM media AS m WHERE content_terms IS NOT NULL LIMIT 100
    """
    for seeded, texts in conn.exec_driver_sql(spoken).all():
        assert conn.scalar(same, {"seeded": seeded, "real": search_terms.of_content(texts)})


def feed_positions(database_url, service):
    """Those of some of the tenant's events, from all over its feed."""
    kind = {"approval": "media", "community": "post"}[service]
    query = f"""
        SELECT epoch, xid, {kind}_id, sequence FROM {kind}_events
        WHERE tenant_id = '{TENANT}' ORDER BY random() LIMIT 1000
    """
    with connected(database_url, service) as conn:
        return [tuple(row) for row in conn.exec_driver_sql(query)]
