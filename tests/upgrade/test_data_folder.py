"""A folder that the release's `waybill dev` wrote, opened by this tree's commands."""

from contextlib import closing

import pytest

from tests.support import make_media
from tests.support.deployment import Deployment
from tests.support.posting import states
from tests.support.stack import run_waybill, running_stack
from tests.upgrade import release, replies
from tests.upgrade.people import PHOTO


@pytest.mark.timeout(600)
def test_the_demo_runs_in_the_releases_folder_and_what_was_there_stays(tmp_path):
    data_dir, video = tmp_path / "data", tmp_path / "walk.mov"
    video.write_bytes(make_media.clip(format="mov", rotation=90))
    with release.dev_stack(tmp_path, data_dir) as old:
        reached_by = old["community"], old["approval"], old["jwt_secret"]
        old_post = release.run_old_program("journey", tmp_path, *reached_by, "inbox")

    demo = run_waybill("demo", "--data-dir", data_dir, video)

    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "'walk.mov' is READY" in demo.stdout
    with (
        running_stack(data_dir=data_dir) as new,
        closing(Deployment(new.community, new.approval, new.inbox, old["jwt_secret"])) as services,
    ):
        staff = services.tenant("acme").actor("moderator", "librarian")
        posts = staff.ListPosts().posts
        assert [states(post) for post in posts] == [{"VISIBLE", "SENT"}] * 3
        assert (posts[-1].post_id, posts[-1].text) == (old_post, "Edited")
        for post, content in ((posts[0], video.read_bytes()), (posts[-1], PHOTO)):
            link = staff.DownloadMedia(media_id=post.media_id, rendition="RENDITION_ORIGINAL").link
            assert replies.fetch(link.url) == content
