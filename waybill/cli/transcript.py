"""`waybill transcript`"""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from waybill.cli.calls import MediaId, calling, group, moment, print_row
from waybill.cli.connecting import Target, with_target
from waybill.cli.files import shown
from waybill.devstack.errors import StackError

app = group("Read and correct what is said in a video.")


@app.command()
@with_target
def show(
    target: Target,
    media_id: MediaId,
    as_json: Annotated[bool, Option("--json", help="In the form that `correct` takes.")] = False,
) -> None:
    """Print a transcript. Exits with 1 if there is none."""
    from google.protobuf.json_format import MessageToJson

    with calling(target, "reviewer") as call:
        reply = call("GetTranscript", media_id=media_id)
    if not reply.HasField("transcript"):
        raise StackError("its transcript is yet to be made" if reply.pending else "it has none")
    if as_json:
        print(MessageToJson(reply.transcript, preserving_proto_field_name=True, ensure_ascii=False))
    else:
        _print(reply.transcript)


@app.command()
@with_target
def correct(
    target: Target, media_id: MediaId, file: Annotated[Path, Argument(metavar="FILE")]
) -> None:
    """Replace a transcript with an edited copy from `show --json`, unless it has changed since."""
    from google.protobuf.json_format import ParseDict, ParseError

    from waybill.v1.media_review_pb2 import Transcript

    try:
        new = ParseDict(dict(json.loads(file.read_bytes())), Transcript())
    except (ValueError, TypeError, ParseError) as error:
        raise StackError(f"{shown(file)}: is not a transcript in JSON: {error}") from None
    fields = {"cues": new.cues, "language": new.language, "expected_version": new.version}
    with calling(target, "reviewer") as call:
        _print(call("UpdateTranscript", media_id=media_id, **fields).transcript)


def _print(transcript: Any) -> None:
    print_row(
        f"version={transcript.version}",
        transcript.language and f"language={transcript.language}",
        "corrected" if transcript.corrected else "by_a_model",
    )
    for cue in transcript.cues:
        print_row(moment(cue.offset), moment(cue.end_offset), cue.text)
