"""What Slack's error codes prove. One that is not listed here proves nothing."""

import re

from community_svc.channels.messages import Answer
from community_svc.channels.transport import Reply
from community_svc.domain.outcomes import Refused, Uncertain

STILL_PROCESSING = Refused("Slack is still processing the file", retryable=True)
_GONE = ("message_not_found", "file_not_found", "file_deleted")
ALREADY_GONE = [Refused(f"error {code}", retryable=False) for code in _GONE]

_RATE_LIMITS = ("ratelimited", "rate_limited")
_PERMANENT = frozenset(
    # The channel
    {"channel_not_found", "not_in_channel", "is_archived", "team_access_not_granted"}
    # The token
    | {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
    | {"missing_scope", "no_permission", "not_allowed_token_type", "access_denied"}
    | {"ekm_access_denied", "message_limit_exceeded"}
    # The message
    | {"invalid_arguments", "invalid_blocks", "invalid_blocks_format", "no_text"}
    | {"msg_too_long", "msg_blocks_too_long", "metadata_too_large"}
    # An edit or a deletion
    | {"cant_update_message", "edit_window_closed", "cant_delete_message", "cant_delete_file"}
    | {"compliance_exports_prevent_deletion", *_GONE}
    # An upload
    | {"file_uploads_disabled", "file_upload_size_restricted", "storage_limit_reached"}
)


def answer(method: str, reply: Reply | Refused | Uncertain) -> Answer:
    if not isinstance(reply, Reply):
        return reply
    if reply.status == 200 and reply.json.get("ok") is True:
        return reply.json
    code = reply.json.get("error")
    if not isinstance(code, str) or not re.fullmatch(r"[a-z_]{1,48}", code):
        code = ""
    detail = f"error {code}" if code else f"HTTP {reply.status}"
    if reply.status == 429 or (reply.status == 200 and code in _RATE_LIMITS):
        return Refused(
            detail,
            retryable=True,
            rate_limited=True,
            retry_after_seconds=reply.retry_after_seconds,
            # Each method has its limit in the workspace. Only posting has one in each channel too.
            all_rooms=method != "chat.postMessage" or code == "rate_limited",
            this_route_only=True,
        )
    if reply.status != 200 or reply.json.get("ok") is not False:
        return Uncertain(detail)
    if code == "request_timeout":  # The body arrived cut off.
        return Refused(detail, retryable=True)
    if code == "invalid_blocks" and "invalid slack file" in str(reply.json.get("errors")):
        return STILL_PROCESSING
    if code in _PERMANENT or code.startswith("restricted_action"):
        return Refused(detail, retryable=False)
    return Uncertain(detail)
