"""The life of the child processes."""

import multiprocessing
import os
import signal
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from approval_svc.decoding import Decoder, DecoderClosed, Flaw, Playback, Unusable
from approval_svc.domain.limits import Limits
from tests.support.make_media import animation, clip, photo
from tests.support.waiting import eventually

# A few kilobytes that take many minutes: 5,000 frames of one pixel on a canvas of 16 million.
ENDLESS_GIF = (
    b"GIF89a"
    + struct.pack("<HHBBB", 4000, 4000, 0x80, 0, 0)
    + b"\0\0\0\xff\xff\xff"
    + b",\0\0\0\0\1\0\1\0\0\2\2\x44\1\0" * 5000
    + b";"
)


@pytest.fixture
def children():
    """Lists the children that this test has started."""
    earlier = set(multiprocessing.active_children())
    return lambda: [each.pid for each in set(multiprocessing.active_children()) - earlier]


@pytest.fixture
def threads():
    with ThreadPoolExecutor(6) as executor:
        yield executor


@pytest.fixture
def decoder(children, threads):
    with Decoder(Limits(), processes=2) as pool:
        yield pool


def status(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ["Z"]


def has_ended(pid):
    return status(pid)[0] == "Z"


def until_it_computes(pid):
    ticks = int(status(pid)[11])
    eventually(lambda: int(status(pid)[11]) > ticks + 5)


def test_importing_the_package_loads_no_codec():
    heavy = {"av", "PIL", "pillow_heif"}
    code = f"import sys, approval_svc.decoding; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_children_start_on_need_are_reused_and_ignore_sigint(inspect, children):
    assert children() == []
    inspect(photo())
    (pid,) = children()
    os.kill(pid, signal.SIGINT)
    inspect(photo())
    assert children() == [pid]


def test_many_threads_share_the_pool_and_each_gets_its_own_answer(inspect, children, threads):
    widths = list(range(20, 44))
    assert list(threads.map(lambda width: inspect(photo((width, 16))).width, widths)) == widths
    assert len(children()) == 2


def test_playbacks_name_their_type_and_run_at_low_priority(store, decoder, children, tmp_path):
    for data, expected in [
        (photo(format="PNG"), Playback("image/jpeg", "jpg")),
        (animation(), Playback("image/webp", "webp")),
        (clip(), Playback("video/mp4", "mp4")),
    ]:
        assert decoder.make_playback(store.add(data).source, tmp_path / "p", 120) == expected
    assert os.getpriority(os.PRIO_PROCESS, *children()) >= 10


def test_a_file_that_takes_too_long_times_out_and_the_pool_lives_on(
    store, decoder, inspect, tmp_path
):
    with pytest.raises(Unusable) as raised:
        decoder.make_playback(store.add(ENDLESS_GIF).source, tmp_path / "p", 2)
    assert raised.value.reason == Flaw.DECODER_TIMEOUT
    assert inspect(photo()).width == 320


def test_a_file_that_crashes_two_children_is_condemned_and_the_pool_lives_on(
    store, decoder, inspect, children, threads, tmp_path
):
    served = store.add(ENDLESS_GIF)
    work = threads.submit(decoder.make_playback, served.source, tmp_path / "p", 600)
    for attempt in 1, 2:
        eventually(lambda attempt=attempt: served.requests == attempt)
        (pid,) = children()
        until_it_computes(pid)
        os.kill(pid, signal.SIGSEGV)
    assert work.exception().reason == Flaw.DECODER_CRASHED
    assert inspect(photo()).width == 320


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_child_ended_from_outside_does_not_condemn_a_good_file(
    store, decoder, children, threads, how
):
    served = store.add(photo(), fault="hang")
    work = threads.submit(decoder.inspect, served.source, "")
    assert served.hanging.wait(120)
    served.fault = None
    os.kill(*children(), how)
    assert work.result().width == 320


def test_a_child_that_died_while_idle_is_replaced(inspect, children):
    inspect(photo())
    (pid,) = children()
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: has_ended(pid))
    assert inspect(photo()).width == 320


def test_closing_ends_the_work_without_a_verdict(store, decoder, inspect, children, threads):
    served = store.add(photo(), fault="hang")
    work = threads.submit(decoder.inspect, served.source, "")
    assert served.hanging.wait(120)
    decoder.close()
    assert isinstance(work.exception(), DecoderClosed)
    assert children() == []
    with pytest.raises(DecoderClosed):
        inspect(photo())


def test_a_busy_child_does_not_outlive_a_killed_parent(store, tmp_path):
    code = """
import multiprocessing, pathlib, sys
from approval_svc.decoding import Decoder, Source
from approval_svc.domain.limits import Limits
decoder = Decoder(Limits())
decoder.inspect(Source(sys.argv[1], int(sys.argv[2])), "")
print(multiprocessing.active_children()[0].pid, flush=True)
slow = Source(sys.argv[3], int(sys.argv[4]))
decoder.make_playback(slow, pathlib.Path(sys.argv[5]), 600)
"""
    quick, slow = store.add(photo()).source, store.add(ENDLESS_GIF).source
    arguments = [quick.url, quick.size_bytes, slow.url, slow.size_bytes, tmp_path / "p"]
    command = [sys.executable, "-c", code, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        try:
            pid = int(parent.stdout.readline())
            until_it_computes(pid)
        finally:
            parent.kill()
    eventually(lambda: has_ended(pid))
