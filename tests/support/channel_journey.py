"""Every call that an adapter makes, judged by its outcomes alone: a real account shows no more."""

import io
import uuid
from dataclasses import replace
from datetime import UTC, datetime

from PIL import Image

from community_svc.channels import File, Message, Poster
from community_svc.domain.outcomes import Delivered, Envelope, Refused

MARKUP = "@everyone @here @channel @room <!here> <@1> @some_one **b** _i_ `c` [a](http://b) &amp;"
# At the limits of the default settings, in characters that count double or need escaping.
LONGEST_TEXT, LONGEST_ALT_TEXT = "🪶&*@a" * 400, "🪶<" * 750
LONGEST_LINK = "https://example.com/" + "p" * 1100


def jpeg(colour="teal", size=(32, 24)):
    buffer = io.BytesIO()
    Image.new("RGB", size, colour).save(buffer, "JPEG")
    return buffer.getvalue()


def files(count, posters, alt_text="Heron"):
    """Each has its own alt text and, among the first `posters`, its own picture."""
    pictures = [Poster(jpeg((25 * index, 90, 90))) for index in range(min(posters, count))]
    pictures += [None] * count
    return tuple(
        File("photo", f"{alt_text}{n}", 900, 32, 24, pictures[n], uuid.UUID(int=n))
        for n in range(count)
    )


def travel(channel, destination, wait=lambda seconds: None):
    """Send, look up, resend, update and retract four posts. `wait` is for pacing the calls."""
    adapter = channel.adapter

    def call(method, *arguments):
        for _try in range(5):
            wait(1 / (channel.room_rate_per_second or channel.rate_per_second or 10))
            outcome = method(*arguments)
            if not (isinstance(outcome, Refused) and outcome.retryable):
                break
            wait(outcome.retry_after_seconds or 2)
        assert isinstance(outcome, Delivered | Envelope), (method.__name__, outcome)
        return outcome

    assert adapter.probe() is not False
    assert [check for check in adapter.check(destination) if check.ok is False] == []
    shapes = [
        (MARKUP, files(1, adapter.max_posters), "https://example.com/posts?a=1&b=2"),
        ("Words alone", (), ""),
        (
            LONGEST_TEXT,
            files(10, adapter.max_posters, LONGEST_ALT_TEXT[:-1]),
            "https://example.com",
        ),
        ("A long link", files(2, adapter.max_posters), LONGEST_LINK),
    ]
    for text, attached, link in shapes:
        now, serial = datetime.now(UTC), uuid.uuid4().int % 2**31
        message = Message(
            uuid.uuid4(), 1, "test", destination, "tester", text, attached, link, now, serial
        )
        envelope = call(adapter.prepare, message)
        receipt = call(adapter.send, envelope)
        try:
            if adapter.can_look_up:
                assert call(adapter.look_up, envelope.label, now) == receipt
            if channel.dedupe_window_seconds:
                assert call(adapter.send, envelope) == receipt
            for repeat in (1, 2):
                edit = replace(message, revision=2, text="!" + text[1:], serial=serial + repeat)
                call(adapter.update, envelope.label, receipt.message_id, edit)
        finally:
            call(adapter.retract, envelope.label, receipt.message_id)
        call(adapter.retract, envelope.label, receipt.message_id)
