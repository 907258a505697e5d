import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import make_media

PAGE = Path(__file__).parents[2] / "docs" / "client.md"


def test_the_python_in_the_manual_runs_and_makes_one_post(deployment, tenant, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    program = "\n".join(blocks).replace('"acme"', repr(tenant.id))
    (tmp_path / "clip.mp4").write_bytes(make_media.clip())
    variables = {
        "WAYBILL_COMMUNITY_ADDRESS": deployment.community,
        "WAYBILL_APPROVAL_ADDRESS": deployment.approval,
        "WAYBILL_JWT_SECRET": deployment.jwt_secret,
    }

    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | variables, check=True
    )

    (post,) = tenant.actor("moderator").ListPosts().posts
    assert (post.author_id, post.alt_text) == ("member-1", "A red rose on a trellis")
