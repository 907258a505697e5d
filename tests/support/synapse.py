"""A real Synapse on loopback, installed once into the user's cache directory.

with Synapse(directory) as synapse:
    bot = synapse.create_user()
    room = synapse.create_room(bot)
    config.write_text(synapse.toml("room", bot))
    ...
    assert len(synapse.messages(room, bot)) == 1

Starting takes several seconds, so share a server and give each test its own users and rooms.
"""

import base64
import hmac
import json
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import urllib3

from tests.support.loopback_http import channel_toml, free_port
from tests.support.tool_cache import python_with
from tests.support.waiting import eventually

UNLIMITED = {"per_second": 100_000, "burst_count": 100_000}
_REQUIREMENTS = Path(__file__).with_name("synapse-requirements.txt")
_CLIENT = "/_matrix/client/v3"
_ADMIN = "/_synapse/admin/v1"


@dataclass(frozen=True)
class User:
    user_id: str
    access_token: str
    password: str


def install():
    """Returns the Python of an environment that has the pinned Synapse."""
    return python_with(_REQUIREMENTS, "synapse")


def _latest_content(event):
    edit = event.get("unsigned", {}).get("m.relations", {}).get("m.replace")
    return edit["content"]["m.new_content"] if edit else event["content"]


class Synapse:
    def __init__(self, directory, *, rc_message=UNLIMITED):
        """`rc_message` is every user's allowance; Synapse's own is 0.2 a second, burst 10."""
        self._directory = Path(directory)
        self._directory.mkdir(parents=True, exist_ok=True)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._http = urllib3.PoolManager(maxsize=8, retries=False, timeout=120)
        self._registration_secret = secrets.token_hex(16)
        self._admin = None
        self._write_config(port, rc_message)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        """Also after `kill`, with the same port and data."""
        command = [install(), "-m", "synapse.app.homeserver", "--config-path", "homeserver.yaml"]
        with (self._directory / "synapse.log").open("ab") as log:
            self._process = subprocess.Popen(
                command, cwd=self._directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            eventually(self._is_up, timeout=180)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    def toml(self, name, user, **keys):
        defaults = {"kind": "matrix", "url": self.url, "access_token": user.access_token}
        return channel_toml(name, **defaults | keys)

    def create_user(self, *, admin=False):
        name, password = f"member-{secrets.token_hex(4)}", secrets.token_hex(8)
        nonce = self.call("GET", f"{_ADMIN}/register")["nonce"]
        signed = "\0".join([nonce, name, password, "admin" if admin else "notadmin"])
        mac = hmac.digest(self._registration_secret.encode(), signed.encode(), "sha1").hex()
        body = {"nonce": nonce, "username": name, "password": password, "admin": admin, "mac": mac}
        reply = self.call("POST", f"{_ADMIN}/register", body=body)
        return User(reply["user_id"], reply["access_token"], password)

    def log_in(self, user):
        """The same user on a new device."""
        identifier = {"type": "m.id.user", "user": user.user_id}
        body = {"type": "m.login.password", "identifier": identifier, "password": user.password}
        reply = self.call("POST", f"{_CLIENT}/login", body=body)
        return User(user.user_id, reply["access_token"], user.password)

    def log_in_without_device(self, user):
        reply = self._administer(user, "login", {})
        return User(user.user_id, reply["access_token"], user.password)

    def limit(self, user, *, per_second, burst_count):
        """Give one user another allowance than `rc_message`, in whole numbers."""
        body = {"messages_per_second": per_second, "burst_count": burst_count}
        self._administer(user, "override_ratelimit", body)

    def create_room(self, owner, *members, **options):
        body = {"preset": "public_chat", **options}
        room = self.call("POST", f"{_CLIENT}/createRoom", owner, body)["room_id"]
        for member in members:
            self.join(room, member)
        return room

    def join(self, room, user):
        self.call("POST", f"{_CLIENT}/join/{quote(room)}", user, {})

    def upgrade_room(self, room, owner):
        """Returns the id of the room that replaces it."""
        path = f"{_CLIENT}/rooms/{quote(room)}/upgrade"
        return self.call("POST", path, owner, {"new_version": "11"})["replacement_room"]

    def set_power_level(self, room, owner, level, *, of=None, for_event=None):
        """Give a user this level, or ask it for a type of event."""
        path = f"{_CLIENT}/rooms/{quote(room)}/state/m.room.power_levels/"
        levels = self.call("GET", path, owner)
        table, key = ("users", of.user_id) if of else ("events", for_event)
        levels.setdefault(table, {})[key] = level
        self.call("PUT", path, owner, levels)

    def redact(self, room, user, event_id):
        path = f"{_CLIENT}/rooms/{quote(room)}/redact/{quote(event_id)}/{secrets.token_hex(8)}"
        self.call("PUT", path, user, {})

    def say(self, room, user, content):
        path = f"{_CLIENT}/rooms/{quote(room)}/send/m.room.message/{secrets.token_hex(8)}"
        return self.call("PUT", path, user, {"msgtype": "m.text", **content})["event_id"]

    def messages(self, room, reader, *, with_redacted=False):
        """The room's m.room.message events, oldest first. A redacted one has empty content."""
        path = f"{_CLIENT}/rooms/{quote(room)}/messages?dir=b&limit=500"
        page = self.call("GET", path, reader)
        events = page["chunk"]
        while "end" in page:
            page = self.call("GET", f"{path}&from={quote(page['end'])}", reader)
            events += page["chunk"]
        found = [event for event in reversed(events) if event["type"] == "m.room.message"]
        return [event for event in found if with_redacted or event["content"]]

    def shown(self, room, reader):
        """Event id -> content, as a client shows it: the homeserver names each latest edit."""
        return {
            event["event_id"]: _latest_content(event)
            for event in self.messages(room, reader)
            if "m.new_content" not in event["content"]
        }

    def download(self, content_uri, reader):
        path = "/_matrix/client/v1/media/download/" + content_uri.removeprefix("mxc://")
        return self._request("GET", path, reader).data

    def call(self, method, path, user=None, body=None):
        return self._request(method, path, user, body).json()

    def _request(self, method, path, user=None, body=None):
        headers = {"Authorization": f"Bearer {user.access_token}"} if user else {}
        reply = self._http.request(method, self.url + path, headers=headers, json=body)
        assert reply.status == 200, (method, path, reply.status, reply.data)
        return reply

    def _administer(self, user, action, body):
        self._admin = self._admin or self.create_user(admin=True)
        return self.call("POST", f"{_ADMIN}/users/{user.user_id}/{action}", self._admin, body)

    def _is_up(self):
        assert self._process.poll() is None, (self._directory / "synapse.log").read_text()[-4000:]
        try:
            return self._http.request("GET", f"{self.url}/health").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def _write_config(self, port, rc_message):
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        seed = base64.b64encode(secrets.token_bytes(32)).decode().rstrip("=")
        config = {
            "server_name": "waybill.test",
            "listeners": [listener | {"resources": [{"names": ["client"]}]}],
            "database": {"name": "sqlite3", "args": {"database": "homeserver.db"}},
            "media_store_path": "media",
            "log_config": "logging.yaml",
            "signing_key": f"ed25519 a_test {seed}",
            "macaroon_secret_key": secrets.token_hex(16),
            "registration_shared_secret": self._registration_secret,
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "send_federation": False,
            "presence": {"enabled": False},
            "bcrypt_rounds": 4,
            "rc_message": rc_message,
            "rc_room_creation": UNLIMITED,
            "rc_joins": {"local": UNLIMITED},
            "rc_login": {"address": UNLIMITED, "account": UNLIMITED},
        }
        logging = {
            "version": 1,
            "handlers": {"console": {"class": "logging.StreamHandler"}},
            "root": {"level": "WARNING", "handlers": ["console"]},
        }
        # JSON is YAML.
        (self._directory / "homeserver.yaml").write_text(json.dumps(config))
        (self._directory / "logging.yaml").write_text(json.dumps(logging))
