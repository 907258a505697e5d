"""Correcting a transcript, a line at a time."""

from flask import Blueprint, abort
from flask.typing import ResponseReturnValue

from waybill.console import forms, wording
from waybill.console.access import client, needs
from waybill.v1 import media_review_pb2 as pb

routes = Blueprint("transcripts", __name__)


def read(media_id: str) -> pb.GetTranscriptResponse:
    return client.review.GetTranscript(pb.GetTranscriptRequest(media_id=media_id))


@routes.post("/media/<media_id>/transcript")
@needs("reviewer", "librarian")
def correct(media_id: str) -> ResponseReturnValue:
    cues = list(read(media_id).transcript.cues)
    if old := next((cue for cue in cues if wording.line_key(cue) == forms.text("line")), None):
        cues.remove(old)
    if not forms.checked("remove"):
        start, end = (forms.seconds(forms.text(name)) for name in ("start", "end"))
        if start is None or end is None or end <= start:
            abort(400, "A line must end after it starts.")
        if (new := pb.Cue(offset=start, end_offset=end, text=forms.text("text"))) not in cues:
            cues.append(new)
    cues.sort(key=lambda cue: (cue.offset.ToNanoseconds(), cue.text))
    request = pb.UpdateTranscriptRequest(
        media_id=media_id,
        cues=cues,
        # Not "version", which on this page is the media's.
        expected_version=forms.whole_number(forms.text("transcript_version")),
        operation_id=forms.operation_id(),
    )
    client.review.UpdateTranscript(request)
    return forms.done("The transcript is saved. Captions and search follow it.")
