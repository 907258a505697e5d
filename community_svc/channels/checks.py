"""What the answer to a harmless read says about a chat system and our standing in it."""

from collections.abc import Mapping

from community_svc.channels.contract import Check
from community_svc.domain.outcomes import Refused, Uncertain


def is_up(answer: object) -> bool:
    return not (
        isinstance(answer, Uncertain) or (isinstance(answer, Refused) and answer.unreachable)
    )


def of_answer(name: str, answer: object, if_good: str) -> Check:
    match answer:
        case Refused(retryable=False):
            return Check(name, False, answer.detail)
        case Refused() | Uncertain():
            return Check(name, None, answer.detail)
        case _:
            return Check(name, True, if_good)


def of_credentials(answer: object) -> Check:
    return of_answer("credentials", answer, "accepted")


def of_permissions(granted: Mapping[str, bool]) -> Check:
    if missing := [name for name, is_granted in granted.items() if not is_granted]:
        return Check("permissions", False, "missing: " + ", ".join(missing))
    return Check("permissions", True, "granted: " + ", ".join(granted))
