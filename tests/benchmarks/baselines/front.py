"""Waybill's own gRPC server and command line, before another implementation of `SubmitPost`."""

from contextlib import closing, contextmanager
from functools import partial
from types import SimpleNamespace

from uuid_utils.compat import uuid7

from community_svc.db.tables import SCHEMA
from community_svc.settings import Settings
from community_svc.wiring import SERVICE
from shared.db.connections import Database
from shared.db.wakeups import Wakeups
from shared.errors import ApiError, ErrorReason
from shared.idempotency import Operation
from shared.process import commands
from shared.rpc.fields import Fields
from shared.rpc.guard import allow, guard
from shared.rpc.identity import Role
from shared.rpc.server import serving
from waybill.v1 import community_post_pb2 as pb
from waybill.v1 import community_post_pb2_grpc as pb_grpc


@contextmanager
def serving_only(servicer, settings):
    add_servicer = partial(pb_grpc.add_CommunityPostServiceServicer_to_server, servicer)
    with (
        closing(Database(settings, SCHEMA)) as db,
        serving(settings, SCHEMA, [SERVICE], add_servicer, Wakeups(db, "baseline", settings)),
    ):
        yield


class _Api:
    def __init__(self, settings, save):
        self._settings = settings
        self._save = save

    @allow(Role.MEMBER)
    def SubmitPost(self, request, caller):
        with Fields(request, self._settings) as fields:
            operation_id = fields.operation_id(required=True)
            content = {
                "community_id": fields.text("community_id", required=True),
                "text": fields.text("text", self._settings.max_caption_length),
                "media_id": str(fields.uuid("media_id")),
                "alt_text": fields.text("alt_text", self._settings.max_alt_text_length),
                "has_posting_rights": request.has_posting_rights,
            }
        operation = Operation.of(caller, operation_id, "SubmitPost", *content.values())
        post = content | {"post_id": str(uuid7()), "author_id": caller.actor_id}
        post_id, fingerprint = self._save(vars(operation) | post, post)
        if fingerprint != operation.fingerprint:
            raise ApiError(ErrorReason.OPERATION_ID_REUSED, "Use a new id for a new post.")
        return pb.SubmitPostResponse(
            post=post | {"post_id": post_id}, replayed=post_id != post["post_id"]
        )


def main(*, saver, work, migrate):
    """`saver(settings)` is a context manager that gives `save(row, payload)`: see `job.save`."""

    @contextmanager
    def serve(settings):
        with saver(settings) as save:
            one_rpc = SimpleNamespace(methods=[SERVICE.methods_by_name["SubmitPost"]])
            servicer = pb_grpc.CommunityPostServiceServicer()
            servicer.SubmitPost = guard([one_rpc], settings, _Api(settings, save)).SubmitPost
            with serving_only(servicer, settings):
                yield

    commands.main("baseline", Settings, serve=serve, work=work, migrate=migrate)
