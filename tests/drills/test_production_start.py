"""What a service checks before it starts, and `migrate` as a deploy runs it."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.installation import EVERYTHING, Installation
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def unmigrated(servers, tmp_path_factory):
    with Installation(servers.fresh(), tmp_path_factory.mktemp("site")) as site:
        yield site


def refusal(result):
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("name", EVERYTHING)
def test_a_process_refuses_a_schema_that_is_too_old(unmigrated, name):
    assert f"Run `python -m {name.split()[0]}_svc migrate`" in refusal(unmigrated.run(name))


@pytest.mark.parametrize("service", ["community", "approval"])
def test_a_service_with_no_key_refuses_to_start(unmigrated, service):
    result = unmigrated.run(f"{service} serve", WAYBILL_JWT_SECRET="")

    assert "Set WAYBILL_JWT_SECRET or WAYBILL_JWKS_URL" in refusal(result)


@pytest.mark.parametrize("service", ["community", "approval"])
def test_simultaneous_migrations_take_turns_and_a_newer_schema_is_served(
    servers, tmp_path, service
):
    with (
        Installation(servers.fresh(), tmp_path) as site,
        psycopg.connect(site.servers.database_url, autocommit=True) as administrator,
        ThreadPoolExecutor() as pool,
    ):
        # Holding the runs at their lock makes them start together, however slowly each loads.
        with administrator.transaction():
            administrator.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"{service} DDL"])
            runs = [pool.submit(site.run, f"{service} migrate") for _ in range(3)]
            waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
            eventually(lambda: administrator.execute(waiting).fetchone() == (3,), 200)

        assert [(run.result().returncode, run.result().stderr) for run in runs] == [(0, "")] * 3

        administrator.execute("SET waybill.format = 2")
        newer = administrator.execute(f"UPDATE {service}.alembic_version SET version_num = 'next'")
        assert newer.rowcount == 1
        site.start(f"{service} serve")
        operator = site.tenant().actor("operator", "reviewer")
        listed = operator.ListMedia() if service == "approval" else operator.ListCommunities()
        assert not listed.next_page_token
        assert site.stop(f"{service} serve") == [0]


def test_half_a_tls_set_up_is_refused_rather_than_served_in_the_clear(servers, tmp_path):
    pem = tmp_path / "not.pem"
    pem.write_text("not a certificate")
    with Installation(servers.fresh(), tmp_path) as site:
        assert site.run("community migrate").returncode == 0

        only_ca = site.run("community serve", WAYBILL_TLS_CLIENT_CA_FILE=pem)
        bad_pair = site.run("community serve", WAYBILL_TLS_CERT_FILE=pem, WAYBILL_TLS_KEY_FILE=pem)

    assert "TLS needs both" in refusal(only_ca)
    assert bad_pair.returncode == 1
    assert "are not a valid pair" in bad_pair.stderr.splitlines()[-1]
