"""Transcripts for what the release stored, while its processes still run."""

import pytest

from tests.support import calls
from tests.support.traces import in_buckets, in_dump
from tests.support.transcripts import CLIP, cue
from tests.support.waiting import eventually
from tests.upgrade import release
from tests.upgrade.chat import Chat
from tests.upgrade.people import People, current
from tests.upgrade.replies import fetch

APPROVAL = ("approval serve", "approval work")


@pytest.mark.timeout(600)
def test_the_releases_videos_get_jobs_and_words_and_its_purge_is_finished(servers, tmp_path):
    settings = {"WAYBILL_RETENTION_SECONDS": 0, "WAYBILL_UNDERSTAND_CONCURRENCY": 0}
    own = servers.fresh()
    with Chat() as chat, release.old_and_new(own, tmp_path, chat, **settings) as sites:
        old_site, new_site = sites
        assert old_site.run("approval migrate").returncode == 0
        old_site.start(*APPROVAL)
        old, new = People(old_site), People(new_site)
        before = old.decided(old.inspected(CLIP, collection="help"))
        assert new_site.run("approval migrate").returncode == 0
        after = old.inspected(CLIP, collection="help")
        new_site.start(*APPROVAL)

        rules = {"collection_id": "help", "understand": True}
        new.do("librarian", "PutCollection", collection=rules)
        # The release's worker leaves them alone, and its API lists them.
        eventually(lambda: len(old.ask("operator", "ListJobs", calls.APPROVAL).jobs) == 6)
        assert new_site.stop("approval work") == [0]
        for media in before, after:
            cues = [cue(7, "Hold the glockenspiel")]
            new.do("reviewer", "UpdateTranscript", media_id=media.media_id, cues=cues)
        after = old.decided(after)
        edited = old.do("librarian", "UpdateMedia", **current(before), title="Chimes").media

        found = new.ask("viewer", "SearchMedia", query="glockenspiel")
        assert [match.media_id for match in found.matches] == [after.media_id, before.media_id]
        assert old.ask("viewer", "SearchMedia", query="chimes").media
        assert old.ask("operator", "ListMediaEvents", media_id=before.media_id).events
        link = new.ask("viewer", "RetrieveMedia", media_id=before.media_id).captions
        old.ask("operator", "Reconcile", repair=True, page_size=100)
        assert b"glockenspiel" in fetch(link.url)

        for media in edited, after:
            old.do("librarian", "DeleteMedia", **current(media))
        assert not new.ask("viewer", "SearchMedia", query="glockenspiel").media
        eventually(lambda: old.sql("SELECT bool_and(purged) FROM approval.media") == [(True,)])
        new.ask("operator", "Reconcile", repair=True, page_size=100)
        assert in_dump(own.database_url, "glocken") == in_buckets(own.minio(), "glocken") == []
        for name in APPROVAL:
            assert '"level": "error"' not in old_site.log(name)
