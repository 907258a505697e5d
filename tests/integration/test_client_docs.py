import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import make_media

PAGE = Path(__file__).parents[2] / "docs" / "client.md"


def test_the_python_in_the_manual_runs_and_makes_its_two_posts(deployment, tenant, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    program = "\n".join(blocks).replace('"acme"', repr(tenant.id))
    (tmp_path / "clip.mp4").write_bytes(make_media.clip())
    (tmp_path / "rose.jpg").write_bytes(make_media.photo())
    (tmp_path / "bed.jpg").write_bytes(make_media.photo((64, 48)))
    variables = {
        "WAYBILL_COMMUNITY_ADDRESS": deployment.community,
        "WAYBILL_APPROVAL_ADDRESS": deployment.approval,
        "WAYBILL_JWT_SECRET": deployment.jwt_secret,
    }

    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | variables, check=True
    )

    album, post = tenant.actor("moderator").ListPosts().posts
    assert (post.author_id, post.alt_text) == ("member-1", "A red rose on a trellis")
    alt_texts = [file.alt_text for file in album.attachments]
    assert alt_texts == ["The whole bed", "A red rose, close up"]
