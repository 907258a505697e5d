"""Who is signed in, which pages are theirs, and the client that acts for them."""

import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar, cast

from flask import Flask, Response, abort, current_app, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from werkzeug.local import LocalProxy

from waybill.client import Client
from waybill.v1.community_post_pb2 import GetCallerRequest

View = TypeVar("View", bound=Callable[..., ResponseReturnValue])


@dataclass(frozen=True)
class Person:
    tenant_id: str
    actor_id: str
    name: str
    roles: list[str]

    def has(self, *roles: str) -> bool:
        """Whether they have any of these roles."""
        return any(role in self.roles for role in roles)


class SignIn(Protocol):
    def install(self, app: Flask) -> None:
        """Add the endpoint `sign_in.start`, which takes `next` and ends with `admit`."""

    def token(self) -> str:
        """A token that is good now, for the person of this session."""


me = cast(Person, LocalProxy(lambda: g.get("person")))
client = cast(Client, LocalProxy(lambda: g.client))


def install(app: Flask, connection: Client, sign_in: SignIn) -> None:
    app.extensions["waybill"] = connection
    sign_in.install(app)

    @app.before_request
    def identify() -> None:
        # Each refresh of a token saves the session anew, so its store would never let it end.
        if session.get("end_time", math.inf) < time.time():
            session.clear()
        g.person = Person(**session["person"]) if "person" in session else None
        roles = _roles_of(request.endpoint)
        if roles is None:
            return
        if not g.person:
            abort(401)
        g.client = connection.acting_as(sign_in.token())
        if roles and not me.has(*roles):
            abort(403)

    app.jinja_env.globals["me"] = me
    app.add_template_global(may)


def needs(*roles: str) -> Callable[[View], View]:
    """Marks a view as for these roles or, with none, for anyone who has signed in.

    This only decides what is offered. The services check every call themselves.
    """

    def mark(view: View) -> View:
        vars(view)["roles"] = roles
        return view

    return mark


def may(endpoint: str) -> bool:
    roles = _roles_of(endpoint)
    return not roles or me.has(*roles)


def remember_person(token: str, name: str) -> None:
    """Ask the services whom a token names, so that their rules for claims are the only ones."""
    connection: Client = current_app.extensions["waybill"]
    caller = connection.acting_as(token).community.GetCaller(GetCallerRequest())
    g.person = Person(
        caller.tenant_id, caller.actor_id, name or caller.actor_id, list(caller.roles)
    )
    session["person"] = dict(vars(g.person))


def admit(token: str, name: str, destination: str, **kept: object) -> ResponseReturnValue:
    """Start a new session, which also holds `kept`."""
    session.clear()
    remember_person(token, name)
    lifetime = current_app.permanent_session_lifetime.total_seconds()
    session.update(kept, end_time=time.time() + lifetime)
    current_app.session_interface.regenerate(session)  # type: ignore[attr-defined]
    # Browsers read both //host and /\host as another site, and skip tabs and line breaks.
    is_ours = re.fullmatch(r"/(?![/\\])[^\x00-\x1f]*", destination)
    return cast(Response, redirect(destination if is_ours else url_for("home.index"), 303))


def _roles_of(endpoint: str | None) -> tuple[str, ...] | None:
    return getattr(current_app.view_functions.get(endpoint or ""), "roles", None)
