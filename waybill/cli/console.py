"""`waybill console`"""

import os
from typing import TYPE_CHECKING, TypeVar

from waybill.devstack.errors import StackError
from waybill.devstack.settings import setting

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")


def console() -> None:
    """Serve the web console, with sign-in through your OpenID Connect provider."""
    from waybill.console.app import create_app, serve
    from waybill.console.oidc import OidcSignIn
    from waybill.console.settings import OidcSettings, Settings

    provider, settings = _read(OidcSettings), _read(Settings)
    if bool(settings.console_tls_cert_file) != bool(settings.console_tls_key_file):
        raise StackError("set both WAYBILL_CONSOLE_TLS_CERT_FILE and _KEY_FILE, or neither")
    try:
        app = create_app(settings, OidcSignIn(provider, settings.console_url))
        print(f"Serving {settings.console_url} on {settings.console_listen}", flush=True)
        serve(app, settings)
    except OSError as error:
        where = error.filename or settings.console_listen
        raise StackError(f"cannot use {where}: {error.strerror}") from None


def _read(model: type[Model]) -> Model:
    from pydantic import ValidationError

    given = {name: setting(os.environ, f"WAYBILL_{name.upper()}") for name in model.model_fields}
    try:
        return model(**{name: value for name, value in given.items() if value})
    except ValidationError as error:
        problem = error.errors()[0]
        fault = " is not set" if problem["type"] == "missing" else f": {problem['msg']}"
        raise StackError(f"WAYBILL_{str(problem['loc'][0]).upper()}{fault}") from None
