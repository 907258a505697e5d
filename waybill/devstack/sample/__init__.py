"""`waybill dev --sample`: a few generated items in every state, made through the public API."""

import logging
import os

from waybill.client import Client, WaybillError, mint_token
from waybill.devstack.data_dir import DataDir
from waybill.devstack.errors import StackError
from waybill.devstack.inbox import Inbox
from waybill.devstack.sample.items import Sample
from waybill.devstack.settings import setting

logger = logging.getLogger(__name__)


def add_sample(data_dir: DataDir) -> None:
    marker, info = data_dir.path / "sample", data_dir.info()
    if marker.exists():
        return
    logger.info("Drawing the sample's photos and videos")
    issuer = setting(os.environ, "WAYBILL_JWT_ISSUER")
    with Client(community=info.community, approval=info.approval, token="") as client:

        def acting_as(actor: str) -> Client:
            roles = [actor.partition("-")[0], "viewer"]
            return client.acting_as(
                mint_token(info.jwt_secret, actor=actor, tenant="acme", roles=roles, issuer=issuer)
            )

        # First, so that a run that is cut short does not add half of it a second time.
        marker.touch()
        try:
            Sample(acting_as, Inbox(info.inbox), info.console).add()
        except WaybillError as error:
            raise StackError(f"the sample could not be added in full: {error}") from None
