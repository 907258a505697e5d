"""Whether a member may post a media: by the local table if that is current, else by asking."""

import math
import time
from collections.abc import Iterable, Mapping
from datetime import timedelta
from operator import attrgetter
from uuid import UUID

from community_svc.attachments import news
from community_svc.attachments.approval_client import ApprovalClient
from community_svc.db import media_table
from community_svc.db.media_table import STALE_AFTER, Media
from community_svc.domain.states import MediaState
from shared.db.connections import Database
from shared.errors import ApiError, ErrorReason, Outage, Transient, not_found
from shared.process import deadline
from shared.rpc.identity import Caller

# A service that hangs costs a post this long, and is then left alone for a while.
_CONFIRM_SECONDS = 2
_PAUSE_SECONDS = 2

_standing = attrgetter("version", "state", "decision_time")


def needs_no_asking(
    caller: Caller, media_ids: Iterable[UUID], known: Mapping[UUID, Media], lag: timedelta
) -> bool:
    return all(
        lag < STALE_AFTER and media_id in known and known[media_id].postable_by(caller)
        for media_id in media_ids
    )


class MediaPermission:
    def __init__(self, db: Database, approval: ApprovalClient) -> None:
        self._db = db
        self._approval = approval
        self._last_outage = -math.inf

    def require(
        self, caller: Caller, media_ids: Iterable[UUID], known: Mapping[UUID, Media], lag: timedelta
    ) -> dict[UUID, Media]:
        """Takes the table's rows and `media_table.lag`. May make network calls."""
        allowed = {}
        for media_id in media_ids:
            try:
                allowed[media_id] = self._require(caller, media_id, known.get(media_id), lag)
            except ApiError as error:
                if not isinstance(error, Transient):
                    error.metadata["media_id"] = str(media_id)
                raise
        return allowed

    def _require(
        self, caller: Caller, media_id: UUID, known: Media | None, lag: timedelta
    ) -> Media:
        if known and known.postable_by(caller):
            return known if lag < STALE_AFTER else self._confirm(caller, known)
        if known and known.state is MediaState.DELETED:
            raise not_found(ErrorReason.MEDIA_NOT_FOUND)
        return self._ask(caller, media_id, known, deadline.remaining())

    def _confirm(self, caller: Caller, known: Media) -> Media:
        """Posting goes on while the approval service is down, when it takes nothing down either."""
        if time.monotonic() - self._last_outage < _PAUSE_SECONDS:
            return known
        seconds = min(_CONFIRM_SECONDS, deadline.remaining() / 2)
        try:
            return self._ask(caller, known.media_id, known, seconds)
        except Outage:
            self._last_outage = time.monotonic()
            return known

    def _ask(self, caller: Caller, media_id: UUID, known: Media | None, seconds: float) -> Media:
        with deadline.within(seconds):
            answer = self._approval.get(caller.tenant_id, media_id)
        if told := news.of_answer(answer):
            # Storing what is known would lock the row, and push its other posts out of their batch.
            if not known or _standing(known) != _standing(told):
                # The feed brings the same news later, and then judges this media's earlier posts.
                with self._db.connect() as conn:
                    media_table.remember(conn, [told])
                    known = media_table.read(conn, media_id)[media_id]
            if known.postable_by(caller):
                return known
        if answer.uploader_id == caller.actor_id and not (told and told.kind):
            raise ApiError(
                ErrorReason.MEDIA_NOT_READY,
                "The media has not passed inspection. Complete its upload and wait for READY; "
                "if it is FAILED, upload another file.",
                state=news.state_name(answer.state),
            )
        raise not_found(ErrorReason.MEDIA_NOT_FOUND)
