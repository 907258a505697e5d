"""The front door, and the way out."""

from flask import Blueprint, redirect, render_template, session, url_for
from flask.typing import ResponseReturnValue

from waybill.console import forms, navigation
from waybill.console.access import me, needs

routes = Blueprint("home", __name__)


@routes.get("/")
@needs()
def index() -> ResponseReturnValue:
    only_posts = me.has("member") and not me.has("reviewer", "librarian", "moderator")
    return redirect(url_for("posts.feed" if only_posts else navigation.menu()[0].endpoint))


@routes.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    session.clear()
    return forms.done("", url_for(".signed_out"))


@routes.get("/signed-out")
def signed_out() -> ResponseReturnValue:
    return render_template("signed_out.html")


@routes.get("/health")
def health() -> ResponseReturnValue:
    return {"serving": True}
