"""What the codes in Tencent's error tables prove. One that is not listed here proves nothing."""

from community_svc.domain.outcomes import Refused, Uncertain

NOT_PERMITTED = 10007
NO_SUCH_MESSAGE = 10030

# These count an application's calls to one API. The other two may be a group's.
_API_RATE_LIMITS = frozenset({60007, 60011, 60018, 60019})
_RATE_LIMITS = _API_RATE_LIMITS | {10006, 10023}
# The signature was not accepted this time, or the application's callback did not answer.
_RETRYABLE = _RATE_LIMITS | {10008, 70001, 70052, 80003}
_PERMANENT = frozenset(
    # The request, the group or the sender
    {10003, 10004, 10005, 10007, 10010, 10011, 10012, 10015, 10017, 10019, 10026}
    # The application's own callback said no
    | {10016, *range(10100, 10201)}
    # The address or the application
    | {60002, 60003, 60004, 60005, 60006, 60009, 60010, 60012, 60015, 60016, 60017}
    | {60020, 60021, 60025, 60026, 60027, 60028}
    # The credential or its account
    | {70002, 70003, 70005, 70009, 70013, 70014, 70016, 70020, 70050, 70051, 70107, 70402, 70403}
    # The message's content or size
    | {80001, 80002, 80004, 80005, 93000}
    # An edit's form, or the right to make it
    | {20001, 90001, 90002, 90007, 90009, 90010}
)
_RECALL_REFUSALS = {
    NO_SUCH_MESSAGE: "no such message in the history, but members may still have it",
    10031: "the time limit for a recall has passed",
    10032: "this message cannot be recalled",
    10033: "this type of group has no recall",
    10041: "recall is turned off for the application; turn it on and retry",
}


def failure(code: int | None) -> Refused | Uncertain:
    if code is None:
        return Uncertain("HTTP 200 without a result code")
    detail = f"error code {code}"
    if code in _API_RATE_LIMITS:
        return Refused(detail, True, rate_limited=True, all_rooms=True, this_route_only=True)
    if code in _RETRYABLE or code in _PERMANENT:
        return Refused(detail, retryable=code in _RETRYABLE, rate_limited=code in _RATE_LIMITS)
    return Uncertain(detail)


def recall_failure(code: int | None) -> Refused | Uncertain:
    if code in _RECALL_REFUSALS:
        return Refused(f"error code {code}: {_RECALL_REFUSALS[code]}", retryable=False)
    return failure(code)
