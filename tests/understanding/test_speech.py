import av
import numpy as np
import pytest

from approval_svc.understanding import speech, tasks
from tests.support.make_media import clip
from tests.understanding.recordings import RATE, narration, tune, with_sound


def test_long_sound_is_heard_in_pieces_with_each_sentence_whole_and_on_time(child):
    # The second is spoken where a piece would end.
    said = {
        3: "Please open the settings and choose the printer.",
        speech.PIECE_SECONDS - 1: "Hold the small button until the light turns green.",
        speech.PIECE_SECONDS + 30: "Your invoice is sent on the first day of each month.",
    }
    sound = narration(speech.PIECE_SECONDS + 40, said)

    language, cues = child.run(tasks.transcribe, with_sound(sound), child.models)

    assert language == "en"
    assert [cue.text.rstrip(".") + "." for cue in cues] == list(said.values())
    assert [cue.offset.total_seconds() for cue in cues] == pytest.approx(list(said), abs=1)
    assert all(1.5 < (cue.end_offset - cue.offset).total_seconds() < 5 for cue in cues)


def test_no_more_than_a_piece_is_read_ahead():
    class Hour:
        read = 0

        def sound(self, rate):
            second = av.AudioFrame.from_ndarray(np.ones((1, rate), np.float32), "flt", "mono")
            for self.read in range(3600):
                yield self.read, second

    heard = 0
    for start, samples in speech._pieces(hour := Hour()):
        assert start == pytest.approx(heard / speech.RATE)
        assert hour.read - start <= speech.PIECE_SECONDS
        heard += len(samples)
    assert heard == 3600 * speech.RATE


@pytest.mark.parametrize(
    "make",
    [
        lambda: clip(audio=None),
        lambda: with_sound(np.zeros(20 * RATE)),
        lambda: with_sound(np.random.default_rng(0).normal(0, 0.05, 20 * RATE)),
        lambda: with_sound(tune(20)),
    ],
    ids=["no sound", "silence", "noise", "music"],
)
def test_where_nobody_speaks_there_is_no_text(child, make):
    assert child.run(tasks.transcribe, make(), child.models) == ("", [])


def test_speech_is_heard_over_music(child):
    sound = narration(10, {4: "Check the cable and try again."}) + tune(10) / 4
    assert child.hear(sound).rstrip(".") == "Check the cable and try again"
