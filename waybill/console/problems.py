"""Turns every failure into plain words: a page, or a reply that a script shows beside its form."""

from dataclasses import asdict, dataclass, field

from flask import Flask, g, jsonify, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, SecurityError

from waybill.client import WaybillError
from waybill.client.errors import is_oversized
from waybill.console import conflicts, forms


@dataclass(frozen=True)
class Problem:
    status: int
    title: str
    message: str
    details: list[str] = field(default_factory=list)
    # The page is out of date, and is read again.
    stale: bool = False
    sign_in: bool = False
    reason: str | None = None


_CONFLICTS = ("VERSION_CONFLICT", "INVALID_TRANSITION", "REVIEW_CLAIMED", "DELIVERY_UNKNOWN")
_REFUSALS = {
    "ALREADY_SIGNED_OFF": "You have approved this already. It needs another reviewer.",
    "SELF_REVIEW_FORBIDDEN": "In this collection, someone else must review what you uploaded.",
    "NOT_DOWNLOADABLE": "Only approved files can be downloaded.",
    "MEDIA_NOT_READY": "The file is still being prepared. Try again in a moment.",
    "UPLOAD_INCOMPLETE": "Part of the file has not arrived yet.",
    "UPLOAD_LIMIT_REACHED": "Too many uploads are unfinished. Finish or delete some of them.",
    "ORIGINAL_MISSING": "The file itself is missing. It has to be uploaded again.",
    "PURGE_BEGUN": "It is too late for a hold: the file is already being purged.",
    "ACTOR_ERASED": "Your account's content is being erased, or has been. Nothing was saved.",
    "NOT_HELD": "No hold keeps this file any more.",
}
_NOT_FOUND = "It may have been deleted, or it is not yours to see."
_NOT_ALLOWED = "None of your roles allows this. Ask your administrator if you need it."
_FAULT = "This is a fault in Waybill. Its operator can find the details in the log."


def install(app: Flask) -> None:
    app.register_error_handler(WaybillError, _call_failed)
    app.register_error_handler(HTTPException, _request_failed)


def show(problem: Problem) -> ResponseReturnValue:
    if forms.sent_by_script():
        return jsonify(asdict(problem)), problem.status
    return render_template("problem.html", problem=problem), problem.status


def describe(error: WaybillError) -> Problem:
    reason = error.reason or ""
    if reason in _CONFLICTS:
        message = "Nothing of yours was saved. Look at it as it is now, and decide again."
        changes = conflicts.what_changed(error)
        return Problem(409, "Someone else got there first", message, changes, stale=True)
    if reason == "OPERATION_ID_REUSED":
        message = "It was saved as it stood then. Your later changes to it are not saved yet."
        return Problem(409, "This form was already sent", message, stale=True, reason=reason)
    if reason == "INVALID_ARGUMENT":
        rules = [f"{_field_label(name)}: {rule}." for name, rule in error.violations.items()]
        return Problem(400, "That cannot be used", "" if rules else str(error), rules)
    if reason == "PERMISSION_DENIED":
        return Problem(403, "Not for your roles", _NOT_ALLOWED)
    if reason.endswith("_NOT_FOUND"):
        what = reason.removesuffix("_NOT_FOUND").lower().replace("media", "file")
        return Problem(404, f"That {what} is not there", _NOT_FOUND, reason=reason)
    if reason == "INTERNAL":
        return Problem(502, "Something went wrong", _FAULT)
    if reason not in ("", "UNAVAILABLE", "OVERLOADED"):
        return Problem(422, "That cannot be done", _REFUSALS.get(reason, str(error)), reason=reason)
    if is_oversized(error):
        return Problem(413, "That is too long", "Shorten the text, and send it again.")
    advice = "Try again in a moment."
    if request.method == "POST":
        advice = "This may not be saved yet. Send it again in a moment: it will not be done twice."
    state = "busy" if reason == "OVERLOADED" else "not answering"
    return Problem(503, f"Waybill is {state}", advice)


def _field_label(name: str) -> str:
    return name.rpartition(".")[2].replace("_", " ").capitalize()


def _call_failed(error: WaybillError) -> ResponseReturnValue:
    if error.reason == "UNAUTHENTICATED":
        # No redirect: if the next token were refused too, it would never end.
        session.clear()
        g.person = None
        return show(_signed_out())
    return show(describe(error))


def _request_failed(error: HTTPException) -> ResponseReturnValue:
    if isinstance(error, SecurityError):
        return error  # Under a name that is not ours, no address can be built for a page.
    if error.code == 401:
        if request.method == "GET" and not forms.sent_by_script():
            return redirect(url_for("sign_in.start", next=request.full_path.removesuffix("?")))
        return show(_signed_out())
    if isinstance(error, CSRFError):
        message = "Nothing was saved. Check what you entered, and send it again."
        return show(Problem(400, "This page was out of date", message, stale=True))
    title, message = {
        403: ("Not for your roles", _NOT_ALLOWED),
        404: ("That page is not there", "Check the address, or choose a page from the menu."),
        500: ("Something went wrong", _FAULT),
    }.get(error.code or 500, ("That cannot be used", error.description or ""))
    return show(Problem(error.code or 500, title, message))


def _signed_out() -> Problem:
    message = "Sign in again, and then carry on here."
    return Problem(401, "You are signed out", message, sign_in=True)
