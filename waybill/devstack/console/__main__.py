"""Run by the local stack, as: python -m waybill.devstack.console SETTINGS_JSON INBOX_URL"""

import os
import sys

from flask import Blueprint, Flask, abort, render_template, request, session
from flask.typing import ResponseReturnValue

from waybill.cli.token import DEFAULT_ACTOR, DEFAULT_TENANT, Role
from waybill.client import mint_token
from waybill.console import access, forms
from waybill.console.app import create_app, serve
from waybill.console.settings import Settings
from waybill.devstack.ports import HOST


class ChosenIdentity:
    def install(self, app: Flask) -> None:
        # A web page must not reach it through a name of its own that resolves to this machine.
        app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]
        routes = Blueprint("sign_in", __name__, template_folder="templates")
        routes.add_url_rule("/sign-in", "start", self._ask)
        routes.add_url_rule("/sign-in", "finish", self._admit, methods=["POST"])
        app.register_blueprint(routes)

    def token(self) -> str:
        person = session["person"]
        return _mint(person["actor_id"], person["tenant_id"], person["roles"])

    def _ask(self) -> ResponseReturnValue:
        return render_template(
            "sign_in.html", roles=list(Role), actor=DEFAULT_ACTOR, tenant=DEFAULT_TENANT
        )

    def _admit(self) -> ResponseReturnValue:
        actor, tenant, roles = forms.text("name"), forms.text("tenant"), forms.texts("role")
        if not (actor and tenant and roles):
            abort(400, "Give a name and a tenant, and choose at least one role.")
        return access.admit(_mint(actor, tenant, roles), actor, request.form.get("next", ""))


def _mint(actor: str, tenant: str, roles: list[str]) -> str:
    secret, issuer = os.environ["WAYBILL_JWT_SECRET"], os.environ.get("WAYBILL_JWT_ISSUER")
    return mint_token(secret, actor=actor, tenant=tenant, roles=roles, issuer=issuer)


if __name__ == "__main__":
    settings = Settings.model_validate_json(sys.argv[1])
    if settings.console_listen.rpartition(":")[0] != HOST:
        sys.exit(f"Anyone can sign in as anyone here, so it listens on {HOST} only.")
    serve(create_app(settings, ChosenIdentity(), {"Chat inbox": sys.argv[2]}), settings)
