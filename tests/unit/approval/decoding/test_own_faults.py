"""A fault in the code or its installation is no verdict on a file."""

import av
import pytest
from PIL import Image, PngImagePlugin

from approval_svc.decoding import Decoder, DecoderFault, Flaw, Unusable, tags
from approval_svc.decoding.dispatch import Dispatcher
from approval_svc.decoding.request_timer import RequestTimer
from approval_svc.domain.limits import Limits
from tests.support.make_media import clip, photo


@pytest.fixture
def dispatcher(monkeypatch):
    """The child's code in this process, where it can be broken."""
    monkeypatch.setattr("approval_svc.decoding.photos.configure_pillow", lambda limits: None)
    monkeypatch.setattr("gc.freeze", lambda: None)
    return Dispatcher(Limits(), RequestTimer())


def takes_no_arguments():
    pass


@pytest.mark.parametrize(
    ("make", "module", "function"),
    [(clip, av, "open"), (photo, Image, "open"), (clip, tags, "suggest")],
)
def test_a_call_that_does_not_fit_is_named(store, dispatcher, monkeypatch, make, module, function):
    source = store.add(make()).source
    monkeypatch.setattr(module, function, takes_no_arguments)
    with pytest.raises(DecoderFault, match=r"TypeError at .*\.py:\d+: takes_no_arguments"):
        dispatcher.inspect(source, "")


def test_an_option_that_ffmpeg_refuses_is_not_the_files_fault(
    store, dispatcher, monkeypatch, tmp_path
):
    monkeypatch.setattr(
        "approval_svc.decoding.picture_playback.X264_OPTIONS", {"preset": "unheard of"}
    )
    with pytest.raises(DecoderFault):
        dispatcher.make_playback(store.add(clip(codec="mpeg4")).source, tmp_path / "playback")


def test_a_parser_that_trips_over_a_file_blames_the_file(store, dispatcher, monkeypatch):
    source = store.add(photo(format="PNG")).source
    monkeypatch.setattr(PngImagePlugin.PngImageFile, "load_prepare", lambda self: 1 + self.size)
    with pytest.raises(Unusable) as raised:
        dispatcher.inspect(source, "")
    assert raised.value.reason == Flaw.CORRUPT_FILE


@pytest.mark.parametrize(
    ("library", "message"),
    [("import gone", "No module named 'gone'"), ("import os; os._exit(1)", "does not start")],
    ids=["raises", "crashes"],
)
def test_a_library_that_does_not_load_is_no_crash_on_the_file(
    store, monkeypatch, tmp_path, library, message
):
    (tmp_path / "av.py").write_text(library)
    monkeypatch.syspath_prepend(tmp_path)
    with Decoder(Limits()) as decoder, pytest.raises(DecoderFault, match=message):
        decoder.inspect(store.add(photo()).source, "")
