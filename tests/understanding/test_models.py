"""Where the models come from, and the caps on their jobs."""

import shutil
from contextlib import closing, contextmanager

import pytest
from huggingface_hub import snapshot_download

from approval_svc import wiring
from approval_svc.decoding import Decoder
from approval_svc.jobs.understanding import READ_TEXT, TRANSCRIBE
from approval_svc.understanding import tasks, whisper_files
from shared.jobs.runner import GiveUp, TryLater
from tests.support.approval import approval_settings, delete, intercept, open_desk
from tests.support.make_media import photo
from tests.support.transcripts import cue, set_understand, words_left
from tests.understanding import TEXT_MODEL, TINY_WHISPER
from tests.understanding.recordings import narration, notice, with_sound


@pytest.fixture(scope="module")
def spoken():
    return with_sound(narration(5, {1: "Check the cable and try again."}))


@pytest.fixture(scope="module")
def desk(servers):
    own = servers.fresh()
    wiring.migrate(approval_settings(own))
    with open_desk(own, None) as desk, closing(desk.parts.jobs()) as desk.jobs:
        set_understand(desk.librarian, "help")
        yield desk


@contextmanager
def handlers(desk, **settings):
    settings = {"text_model": TEXT_MODEL, "understand_niceness": 0} | settings
    with (
        closing(wiring.Parts(approval_settings(desk.servers, **settings))) as parts,
        closing(parts.understanding()) as jobs,
    ):
        yield jobs.handlers


def test_a_folder_as_published_or_as_converted_needs_no_hub(desk, spoken, tmp_path, monkeypatch):
    name, revision = TINY_WHISPER.split("@")
    folder = tmp_path / "published"
    files = ["*.json", "model.safetensors"]
    snapshot_download(name, revision=revision, allow_patterns=files, local_dir=folder)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    converted = whisper_files.converted(str(folder), tmp_path / "models")
    shutil.rmtree(folder)

    media = desk.inspected(spoken, collection="help")
    with handlers(desk, speech_model=str(converted), models_dir=tmp_path / "unused") as run:
        desk.run(run[TRANSCRIBE], media)

    [heard] = desk.reviewer.GetTranscript(media_id=media.media_id).transcript.cues
    assert "try again" in heard.text
    assert not (tmp_path / "unused").exists()


def test_the_pinned_model_is_fetched_once(child, spoken, monkeypatch):
    child.run(tasks.transcribe, spoken, child.models)
    monkeypatch.delattr(whisper_files, "hf_hub_download")
    folder = whisper_files.converted(
        child.models.speech_model, child.models.models_dir.expanduser()
    )
    assert (folder / "model.bin").exists()


def test_without_its_model_a_job_waits_and_names_the_setting(desk, spoken, tmp_path):
    media = desk.inspected(spoken, collection="help")
    with handlers(desk, speech_model=str(tmp_path), text_model=tmp_path) as run:
        for kind, setting in (
            (TRANSCRIBE, "WAYBILL_SPEECH_MODEL"),
            (READ_TEXT, "WAYBILL_TEXT_MODEL"),
        ):
            with pytest.raises(TryLater, match=f"{setting}.* cannot be loaded"):
                run[kind](desk.job(media))


def test_a_job_ends_at_the_time_limit_and_a_model_gets_no_more_than_the_memory_limit(desk, spoken):
    media = desk.inspected(spoken, collection="help")
    with (
        handlers(desk, understand_timeout_seconds=0.1) as run,
        pytest.raises(GiveUp, match="DECODER_TIMEOUT"),
    ):
        run[TRANSCRIBE](desk.job(media))
    # Which it is depends on the library that is refused its memory.
    with (
        handlers(desk, decoder_memory_bytes=200 * 2**20) as run,
        pytest.raises((TryLater, GiveUp), match=r"cannot be loaded|DECODER_CRASHED"),
    ):
        run[TRANSCRIBE](desk.job(media))
    assert not desk.reviewer.GetTranscript(media_id=media.media_id).HasField("transcript")
    assert desk.get(media).version == media.version


def test_a_correction_that_is_made_while_the_model_listens_stays(desk, spoken, monkeypatch):
    media = desk.inspected(spoken, collection="help")

    def correct():
        desk.reviewer.UpdateTranscript(media_id=media.media_id, cues=[cue(1, "Mine")])

    intercept(monkeypatch, Decoder, "run", after=correct)
    with handlers(desk) as run:
        for _ in range(2):
            desk.run(run[TRANSCRIBE], media)
    transcript = desk.reviewer.GetTranscript(media_id=media.media_id).transcript
    assert ([each.text for each in transcript.cues], transcript.version) == (["Mine"], 1)


def test_words_that_are_read_during_the_purge_are_not_kept(desk, monkeypatch):
    media = desk.inspected(photo(picture=notice("Glockenspiel")), collection="help")

    def purge():
        desk.let_pass("purge_time", delete(desk.librarian, media).media)
        desk.sweep()

    intercept(monkeypatch, Decoder, "run", after=purge)
    with handlers(desk) as run:
        run[READ_TEXT](desk.job(media))
    assert desk.trail(media)[-1] == "PURGED"
    assert words_left(desk, "glocken") == []
