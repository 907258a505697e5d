"""Uploading a 1 GiB video from the page cache, in four connections.

Waybill's time is the client's `upload`, from CreateUpload until CompleteUpload has sealed the
object; inspection has rows of its own. The baseline starts a multipart upload at the same MinIO,
sends parts of the same size and completes it. It sends them to presigned links, where the SDK's
`fput_object` would also hash every part. Each stored object's size is checked.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import urllib3
from minio.datatypes import Part

from approval_svc.settings import Settings
from tests.benchmarks import footage
from tests.benchmarks.footage import MIB
from tests.benchmarks.measure import Comparison, interleave
from tests.benchmarks.studio import BUCKET, open_studio, timed
from waybill.client import upload

PARALLEL = 4
PART_BYTES = Settings.model_fields["min_part_bytes"].default
KEY = "baseline/upload"


def run(options):
    path = footage.clip_of_size((20 if options.smoke else 1024) * MIB)
    with open_studio() as studio:
        upload_rate(studio, path)  # Starts the decoder, and reads the file into the page cache.
        found = interleave(
            options.rounds,
            ours=partial(upload_rate, studio, path),
            theirs=partial(_direct, studio.minio, path),
        )
    yield Comparison(
        "A 1 GiB upload with the client",
        "a direct multipart upload",
        "MiB/s",
        **found,
        at_least=0.9,
    )


def upload_rate(studio, path):
    seconds, media = timed(upload, studio.client, path, parallel=PARALLEL, wait=0)
    assert media.size_bytes == path.stat().st_size
    studio.discard(studio.complete(media))
    return media.size_bytes / MIB / seconds


def _direct(minio, path):
    seconds, _ = timed(_multipart_upload, minio, path)
    assert minio.stat_object(BUCKET, KEY).size == path.stat().st_size
    minio.remove_object(BUCKET, KEY)
    return path.stat().st_size / MIB / seconds


def _multipart_upload(minio, path):
    upload_id = minio._create_multipart_upload(BUCKET, KEY, {})

    def put(offset):
        number = offset // PART_BYTES + 1
        query = {"uploadId": upload_id, "partNumber": str(number)}
        link = minio.get_presigned_url("PUT", BUCKET, KEY, extra_query_params=query)
        reply = http.request("PUT", link, body=os.pread(file.fileno(), PART_BYTES, offset))
        assert reply.status == 200
        return Part(number, reply.headers["ETag"].strip('"'))

    with (
        path.open("rb") as file,
        urllib3.PoolManager(maxsize=PARALLEL) as http,
        ThreadPoolExecutor(PARALLEL) as threads,
    ):
        parts = list(threads.map(put, range(0, path.stat().st_size, PART_BYTES)))
    minio._complete_multipart_upload(BUCKET, KEY, upload_id, parts)
