"""Discord channels, as a bot."""

from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any, ClassVar

from pydantic import Field, SecretStr

from community_svc.channels import checks, messages
from community_svc.channels.adapters import discord_api
from community_svc.channels.contract import Channel, Check, Message
from community_svc.channels.settings import BaseUrl, ChannelSettings, Positive, Token
from community_svc.channels.transport import Reply
from community_svc.domain.outcomes import Delivered, Envelope, Label, Outcome, Refused, Uncertain

PAGE_SIZE = 100
MAX_PAGES = 50
PERMISSIONS = {
    "View Channel": 1 << 10,
    "Send Messages": 1 << 11,
    "Attach Files": 1 << 15,
    "Read Message History": 1 << 16,
}
# Stands for the id of a message that was deleted before we learned it.
DELETED = "deleted"
_ADMINISTRATOR = 1 << 3
_EPOCH_MS = 1_420_070_400_000
_NO_CHANNEL_ID = Refused("the destination must be a channel id, all digits", retryable=False)


class DiscordSettings(ChannelSettings):
    url: BaseUrl = SecretStr("https://discord.com/api/v10")
    access_token: Token
    # Discord compares a nonce for "a few minutes".
    dedupe_window_seconds: Positive | None = Field(default=60, le=120)
    # A bot has 50 requests a second, but its address is blocked at 10,000 refusals in ten minutes.
    rate_per_second: Positive | None = 15
    # A channel takes five messages in five seconds.
    room_rate_per_second: Positive | None = 0.8

    def build(self, send_timeout_seconds: float) -> Channel:
        return DiscordChannel(self, send_timeout_seconds)


class DiscordChannel:
    """A label's key is the message's nonce; its sender is the bot's user id."""

    max_posters: ClassVar[int] = discord_api.MAX_POSTERS
    prepares_offline: ClassVar[bool] = False
    can_look_up: ClassVar[bool] = True
    can_update: ClassVar[bool] = True
    retracts_on_doubt: ClassVar[bool] = False

    def __init__(self, settings: DiscordSettings, timeout_seconds: float):
        authorization = f"Bot {settings.access_token.get_secret_value()}"
        self._api = discord_api.Api(settings.url.get_secret_value(), timeout_seconds, authorization)
        self._bot: str | None = None

    def prepare(self, message: Message) -> Envelope | Refused:
        if not discord_api.is_snowflake(message.destination):
            return _NO_CHANNEL_ID
        bot = self._who_am_i()
        if isinstance(bot, Refused):
            return bot
        # A nonce has 25 characters at most, and members see this one.
        label = messages.label_for(
            message, key=messages.announcement_key(message)[-16:], sender=bot
        )
        body = discord_api.render(message, _marker(label), nonce=label.key, enforce_nonce=True)
        return body if isinstance(body, Refused) else Envelope(label, body)

    def send(self, envelope: Envelope) -> Outcome:
        outcome = self._api.create(_messages_in(envelope.label), envelope.body)
        # The nonce is known, so an earlier attempt was delivered.
        return Delivered(DELETED) if outcome == discord_api.UNKNOWN_MESSAGE else outcome

    def can_deduplicate(self, label: Label) -> bool:
        return label.sender == self._who_am_i()

    def look_up(self, label: Label, since: datetime) -> Outcome:
        # An id begins with its time. Reading forward finds a message soonest, however old it is.
        after = max(int((since - messages.CLOCK_SKEW).timestamp() * 1000) - _EPOCH_MS, 0) << 22
        deadline = self._api.deadline()
        for _page in range(MAX_PAGES):
            path = f"{_messages_in(label)}?after={after}&limit={PAGE_SIZE}"
            reply = self._api.request("GET", path, deadline)
            if not isinstance(reply, Reply):
                return messages.failed_look_up(reply)
            page = [
                m for m in messages.objects(reply.array) if discord_api.is_snowflake(m.get("id"))
            ]
            for message in page:
                is_ours = messages.mapping(message.get("author")).get("id") == label.sender
                if is_ours and str(message.get("content")).endswith(_marker(label)):
                    return Delivered(message["id"])
            if len(page) < PAGE_SIZE:
                return Uncertain("not found in the channel's history, or the bot may not read it")
            after = max(int(message["id"]) for message in page)
        return Uncertain(f"not found in {MAX_PAGES} pages of the channel's history")

    def update(self, label: Label, message_id: str | None, message: Message) -> Outcome:
        if message_id == DELETED:
            return messages.GONE
        return self._api.edit(_messages_in(label), message_id, message, _marker(label))

    def retract(self, label: Label, message_id: str | None) -> Outcome:
        if message_id == DELETED:
            return Delivered(DELETED)
        return self._api.delete(_messages_in(label), message_id)

    def check(self, destination: str) -> list[Check]:
        deadline = self._api.deadline()
        bot = self._api.get("/users/@me", deadline)
        credentials = checks.of_credentials(bot)
        if not isinstance(bot, dict):
            return [credentials]
        is_id = discord_api.is_snowflake(destination)
        channel = self._api.get(f"/channels/{destination}", deadline) if is_id else _NO_CHANNEL_ID
        found = [credentials, checks.of_answer("membership", channel, "the bot sees the channel")]
        if isinstance(channel, dict):
            found.append(self._check_permissions(bot.get("id"), channel, deadline))
        return found

    def probe(self) -> bool | None:
        return checks.is_up(self._api.get("/users/@me"))

    def _check_permissions(self, bot: object, channel: dict[str, Any], deadline: float) -> Check:
        server = channel.get("guild_id")
        is_known = discord_api.is_snowflake(server) and discord_api.is_snowflake(bot)
        if not is_known or "permission_overwrites" not in channel:
            return Check("permissions", None, "a thread or direct message has none of its own")
        guild = self._api.get(f"/guilds/{server}", deadline)
        member = self._api.get(f"/guilds/{server}/members/{bot}", deadline)
        if not isinstance(guild, dict) or not isinstance(member, dict):
            return Check("permissions", None, "the bot's roles could not be read")
        roles = member["roles"] if isinstance(member.get("roles"), list) else []
        # The role that everyone has bears the server's id.
        granted = _union(guild.get("roles"), [server, *roles], "permissions")
        if granted & _ADMINISTRATOR:
            return checks.of_permissions(dict.fromkeys(PERMISSIONS, True))
        for holders in ([server], roles, [bot]):
            granted &= ~_union(channel["permission_overwrites"], holders, "deny")
            granted |= _union(channel["permission_overwrites"], holders, "allow")
        return checks.of_permissions(
            {name: bool(granted & bit) for name, bit in PERMISSIONS.items()}
        )

    def _who_am_i(self) -> str | Refused:
        if self._bot is None:
            bot = self._api.get("/users/@me")
            if not isinstance(bot, dict) or not discord_api.is_snowflake(bot.get("id")):
                return messages.before_sending("the bot's id", bot)
            self._bot = str(bot["id"])
        return self._bot


def _messages_in(label: Label) -> str:
    return f"/channels/{label.destination}/messages"


def _marker(label: Label) -> str:
    """The history has no nonce, so a last line in small print repeats it."""
    return f"-# ref {label.key}"


def _union(entries: object, holders: list[Any], key: str) -> int:
    sets = (entry.get(key) for entry in messages.objects(entries) if entry.get("id") in holders)
    return reduce(or_, (int(str(bits)) for bits in sets if discord_api.is_snowflake(bits)), 0)
