import re

import pytest
from minio.helpers import md5sum_hash
from structlog.testing import capture_logs

from approval_svc import wiring
from shared.errors import StartupError
from tests.support.approval import approval_settings
from tests.support.store_faults import s3_error, store_proxy

EXPIRE = "<Expiration><Days>1</Days></Expiration>"
TAG = "<Tag><Key>keep</Key><Value>no &amp; never</Value></Tag>"
LARGE = "<ObjectSizeGreaterThan>5000</ObjectSizeGreaterThan>"
HARMLESS = {
    "top-level-prefix": f"<Prefix>scratch/</Prefix>{EXPIRE}",
    "prefix-and-size": f"<Filter><And>{LARGE}<Prefix>журнал/</Prefix></And></Filter>{EXPIRE}",
    "tag": f"<Filter>{TAG}</Filter>{EXPIRE}",
    "not-expire-previews": f"<Filter><Prefix>previews/old</Prefix></Filter>{EXPIRE}",
    "markers": "<Filter></Filter><DelMarkerExpiration><Days>2</Days></DelMarkerExpiration>",
    "old-versions": "<Filter></Filter><Expiration><ExpiredObjectDeleteMarker>true"
    "</ExpiredObjectDeleteMarker></Expiration><NoncurrentVersionExpiration><NoncurrentDays>1"
    "</NoncurrentDays></NoncurrentVersionExpiration>",
}
HARMFUL = {
    "lost-its-prefix": EXPIRE,
    "size": f"<Filter>{LARGE}</Filter>{EXPIRE}",
    "start-of-a-folder": f"<Prefix>orig</Prefix>{EXPIRE}",
    "one-tenant": f"<Filter><Prefix>posters/acme/</Prefix></Filter>{EXPIRE}",
    "date": "<Filter></Filter><Expiration><Date>2099-01-01T00:00:00Z</Date></Expiration>",
}


def rule(name, terms, status="Enabled"):
    return f"<Rule><ID>{name}</ID><Status>{status}</Status>{terms}</Rule>"


def ours(days, status="Enabled"):
    expiration = f"<Expiration><Days>{days}</Days></Expiration>"
    return rule(
        "expire-previews", f"<Filter><Prefix>previews/</Prefix></Filter>{expiration}", status
    )


class Site:
    def __init__(self, servers):
        self.servers = servers
        self._client, self._bucket = servers.minio(), servers.accounts["approval"].bucket

    def migrate(self, **settings):
        wiring.migrate(approval_settings(self.servers, **settings))

    def rules(self):
        reply = self._client._execute("GET", self._bucket, query_params={"lifecycle": ""})
        return re.findall("<Rule>.*?</Rule>", reply.data.decode())

    def set_rules(self, *rules):
        body = f"<LifecycleConfiguration>{''.join(rules)}</LifecycleConfiguration>".encode()
        headers = {"Content-MD5": md5sum_hash(body)}
        self._client._execute("PUT", self._bucket, None, body, headers, {"lifecycle": ""})


@pytest.fixture(scope="module")
def site(servers):
    return Site(servers.fresh())


def test_a_new_bucket_gets_the_preview_rule(approval_servers):
    assert Site(approval_servers).rules() == [ours(7)]


@pytest.mark.parametrize("name", [*HARMLESS, "size"])
def test_an_operators_rule_stays_as_it_is_when_ours_is_added_or_changed(site, name):
    site.set_rules(rule(name, (HARMLESS | HARMFUL)[name]))
    [theirs] = site.rules()

    for days in (7, 3):
        site.migrate(preview_days=days)
        assert site.rules() == [theirs, ours(days)]


@pytest.mark.parametrize(("status", "writes"), [("Enabled", 0), ("Disabled", 1)])
def test_the_lifecycle_is_written_only_if_our_rule_is_wrong(site, status, writes):
    theirs = rule("theirs", HARMLESS["top-level-prefix"])
    site.set_rules(ours(7, status), theirs)

    with store_proxy(site.servers) as (proxy, through):
        site.migrate(**through)

    assert [request.method for request in proxy.requests] == ["GET", *["PUT"] * writes]
    assert sorted(site.rules()) == [ours(7), theirs]


def test_a_lifecycle_that_cannot_be_read_is_not_replaced(site):
    site.set_rules(theirs := rule("theirs", HARMLESS["tag"]))

    with store_proxy(site.servers) as (proxy, through):
        proxy.inject(s3_error(403, "AccessDenied"), when=lambda request: request.method == "GET")
        with pytest.raises(StartupError, match="AccessDenied"):
            site.migrate(**through)

    assert site.rules() == [theirs]


def test_migrate_warns_of_each_rule_that_expires_originals_or_posters(site):
    rules = [rule(*each) for each in (HARMLESS | HARMFUL).items()]
    site.set_rules(*rules, rule("switched-off", EXPIRE, "Disabled"), ours(7))

    with capture_logs() as logs:
        site.migrate()

    assert [entry["rule"] for entry in logs if entry["log_level"] == "warning"] == list(HARMFUL)
