"""Reading what a form or an address says, and answering it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from flask import abort, jsonify, redirect, request, url_for
from flask.typing import ResponseReturnValue

from waybill.client import VersionConflictError


def text(name: str) -> str:
    """Browsers send every line break as CRLF."""
    return request.values.get(name, "").replace("\r\n", "\n").strip()


def texts(name: str) -> list[str]:
    return [value.replace("\r\n", "\n").strip() for value in request.values.getlist(name)]


def checked(name: str) -> bool:
    return name in request.form


def filled(prefix: str) -> list[str]:
    """The names that begin so, of the fields that are not empty, in the form's order."""
    return [name for name in request.form if name.startswith(prefix) and text(name)]


def labels(name: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text(name).split(",")))))


def whole_number(value: str) -> int:
    if not (value.isdecimal() and len(value) < 10):
        abort(400, "The form holds something that should be a whole number.")
    return int(value)


def seconds(value: str) -> timedelta | None:
    try:
        return timedelta(seconds=float(value)) if value else None
    except (ValueError, OverflowError):
        abort(400, "The form holds a time that is no number of seconds.")


def choice(name: str, choices: dict[str, Any]) -> Any:
    if text(name) not in choices:
        abort(400, f"The form's {name} must be one of: {', '.join(choices)}.")
    return choices[text(name)]


def version() -> int:
    """The version that the form showed."""
    return whole_number(text("version") or "0")


@contextmanager
def if_name_is_taken(message: str) -> Iterator[None]:
    """A form that showed no version makes something new, so its conflict is over the name."""
    try:
        yield
    except VersionConflictError:
        if version():
            raise
        abort(409, message)


def operation_id(step: str = "") -> str:
    """The form's own. A form that makes several calls names each as a `step`."""
    if not text("operation_id"):
        abort(400, "The form has no operation id.")
    return text("operation_id") + (step and f"/{step}")


def page_token() -> str:
    return request.args.get("page", "")


def sent_by_script() -> bool:
    return request.accept_mimetypes.best == "application/json"


def done(notice: str, location: str = "", **more: object) -> ResponseReturnValue:
    """Go to `location`, or else stay and show the page as it now is. static/forms.js reads this."""
    if sent_by_script():
        return jsonify(notice=notice, location=location, **more)
    return redirect(location or request.referrer or url_for("home.index"), 303)
