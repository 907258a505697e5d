"""A collection's rules, and whom they allow to review."""

from collections.abc import Collection
from typing import NamedTuple

from shared.errors import ApiError, ErrorReason

MAX_APPROVALS = 10


class Rules(NamedTuple):
    required_approvals: int = 1
    forbid_self_review: bool = False
    prepare_playback: bool = False
    understand: bool = False

    def require_reviewer(self, actor_id: str, uploader_id: str, signers: Collection[str]) -> None:
        if self.forbid_self_review and actor_id == uploader_id:
            raise ApiError(
                ErrorReason.SELF_REVIEW_FORBIDDEN,
                "In this collection, someone other than the uploader must review.",
            )
        # Once a lowered rule is met, no new signer is needed to end the review.
        if actor_id in signers and len(signers) < self.required_approvals:
            raise ApiError(
                ErrorReason.ALREADY_SIGNED_OFF,
                "You have approved this media. It now needs another reviewer.",
                required_approvals=self.required_approvals,
            )
