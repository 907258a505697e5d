"""Runs the Python of docs/client.md, which is one program."""

import os
import re
import subprocess
from pathlib import Path

from tests.support import make_media

PAGE = Path(__file__).parents[2] / "docs" / "client.md"


def run_client_page(python, deployment, tenant, folder):
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    program = "\n".join(blocks).replace('"acme"', repr(tenant.id))
    (folder / "clip.mp4").write_bytes(make_media.clip())
    (folder / "rose.jpg").write_bytes(make_media.photo())
    (folder / "bed.jpg").write_bytes(make_media.photo((64, 48)))
    variables = {
        "WAYBILL_COMMUNITY_ADDRESS": deployment.community,
        "WAYBILL_APPROVAL_ADDRESS": deployment.approval,
        "WAYBILL_JWT_SECRET": deployment.jwt_secret,
    }

    subprocess.run([python, "-c", program], cwd=folder, env=os.environ | variables, check=True)

    from_asyncio, album, post = tenant.actor("moderator").ListPosts().posts
    assert (post.author_id, post.alt_text) == ("member-1", "A red rose on a trellis")
    alt_texts = [file.alt_text for file in album.attachments]
    assert alt_texts == ["The whole bed", "A red rose, close up"]
    assert from_asyncio.text == "From asyncio"
