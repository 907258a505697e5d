"""Peak memory while one video is uploaded, inspected, made playable and copied for a post.

Each measurement has a new stack and a new client process. A figure is the kernel's high-water mark
of resident memory (VmHWM, so Linux only), added up over a process and its children as if all had
peaked at once. The videos are H.264 that fits, of 2 GiB and of 200 MiB. Postgres and MinIO are not
Waybill's processes, and are not measured.
"""

import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import av

from tests.benchmarks import footage
from tests.benchmarks.footage import MIB
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.studio import PATIENCE_SECONDS, open_studio
from tests.support.calls import new_id
from tests.support.stack import family
from tests.support.waiting import eventually
from waybill.client import Client, upload
from waybill.v1 import community_post_pb2 as pb

APIS = ("approval_api", "community_api")
WORKERS = ("approval_worker", "community_worker")
API_LIMIT_MIB = 250


def run(options):
    large, small = (40, 4) if options.smoke else (2048, 200)
    found = interleave(
        options.rounds,
        ours=partial(peaks_of, footage.clip_of_size(large * MIB)),
        theirs=partial(peaks_of, footage.clip_of_size(small * MIB)),
    )
    for name in ("client", *APIS, *WORKERS):
        figures = {side: [peaks[name] for peaks in rounds] for side, rounds in found.items()}
        work = f"Peak memory of the {name.replace('_', ' ').replace('api', 'API')}, 2 GiB video"
        yield Comparison(work, "a 200 MiB video", "MiB", **figures, at_most=1.2)
    yield Comparison(
        "Peak memory of the larger API process, 2 GiB video",
        "the limit",
        "MiB",
        [max(peaks[name] for name in APIS) for peaks in found["ours"]],
        [API_LIMIT_MIB] * options.rounds,
        at_most=1,
    )


def peaks_of(path, **options):
    with open_studio(**options) as studio:
        stack, pids = studio.stack, studio.stack.pids
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as elsewhere:
            uploading = elsewhere.submit(_upload, stack.approval, stack.token("member"), path)
            media_id, client_peak = uploading.result()
        copy = _post(studio.client.community, media_id)
        peaks = {name: sum(map(_peak_mib, family(pids[name]))) for name in (*APIS, *WORKERS)}
        assert stack.pids == pids, "a process was restarted"
        with av.open(copy) as made, av.open(path) as original:
            assert made.streams.video[0].frames == original.streams.video[0].frames
    return peaks | {"client": client_peak}


def _upload(address, token, path):
    with Client(approval=address, token=token) as client:
        return upload(client, path).media_id, _peak_mib(os.getpid())


def _post(service, media_id):
    """The link to the post's own copy of the playback, which submitting it has had made."""
    community = pb.Community(community_id="films", channel="inbox", destination="films")
    service.PutCommunity(pb.PutCommunityRequest(community=community))
    submission = pb.SubmitPostRequest(
        operation_id=new_id(),
        community_id="films",
        text="A long film",
        media_id=media_id,
        alt_text="A slow pan",
        has_posting_rights=True,
    )
    request = pb.GetPostRequest(post_id=service.SubmitPost(submission).post.post_id)
    return eventually(
        lambda: service.GetPost(request).post.attachment.playback.url, PATIENCE_SECONDS, 0.25
    )


def _peak_mib(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) / 1024
