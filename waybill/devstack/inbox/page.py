"""The inbox as a web page."""

from html import escape

from waybill.devstack.inbox.record import Message

_SHOWN = 200
_HEADINGS = ("Received", "Destination", "Event", "Author", "Text", "Files", "Post", "Revision")
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="refresh" content="5">
<title>Waybill inbox</title>
<style>
  body {{ font-family: system-ui, sans-serif; margin: 2rem }}
  table {{ border-collapse: collapse }}
  th, td {{ border-bottom: 1px solid #ccc; padding: .4rem .8rem; text-align: left }}
  td {{ vertical-align: top; white-space: pre-wrap }}
</style>
<h1>Waybill inbox</h1>
<p>{shown} of {total} messages, newest first. <a href="messages">All of them as JSON</a></p>
<table>
{rows}
</table>
"""


def render(messages: list[Message]) -> str:
    newest = messages[-_SHOWN:][::-1]
    rows = [_row("th", _HEADINGS), *(_row("td", _columns(message)) for message in newest)]
    return _PAGE.format(shown=len(newest), total=len(messages), rows="\n".join(rows))


def _columns(message: Message) -> tuple[object, ...]:
    data = message["data"]
    return (
        message["receive_time"][:19].replace("T", " ") + " UTC",
        data.get("destination"),
        message["type"],
        data.get("author_id"),
        data.get("text"),
        _files(data.get("attachments")),
        data.get("post_id"),
        data.get("revision"),
    )


def _files(attachments: object) -> str:
    files = attachments if isinstance(attachments, list) else []
    return "\n".join(
        f"{file.get('kind')}: {file.get('alt_text')}" for file in files if isinstance(file, dict)
    )


def _row(tag: str, cells: tuple[object, ...]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(str(cell or ''))}</{tag}>" for cell in cells) + "</tr>"
