"""One installation, watched by a real Prometheus, an OTLP collector and grpcurl."""

import json
import re
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import grpc
import psycopg
import pytest
import urllib3
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.support.calls import APPROVAL, COMMUNITY, refused
from tests.support.installation import EVERYTHING, Installation, ready_to_post
from tests.support.loopback_http import Response
from tests.support.waiting import eventually
from waybill.devstack.probes import http_answers
from waybill.devstack.programs import install_programs
from waybill.v1 import community_post_pb2 as pb
from waybill.v1.community_post_pb2_grpc import CommunityPostServiceStub

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy" / "prometheus" / "alerts.yml"
DASHBOARD = ROOT / "deploy" / "grafana" / "waybill.json"
SERVICES = {"community": COMMUNITY.full_name, "approval": APPROVAL.full_name}
WAIT = timedelta(seconds=30)


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans = []
        self.server = grpc.server(ThreadPoolExecutor(2))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(self, self.server)
        self.url = f"http://127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def Export(self, request, context):
        for batch in request.resource_spans:
            names = {a.key: a.value.string_value for a in batch.resource.attributes}
            for scope in batch.scope_spans:
                self.spans += [(names["service.name"], span) for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()

    def trace(self, trace_id):
        return {(name, s.name): s for name, s in list(self.spans) if s.trace_id.hex() == trace_id}


@pytest.fixture(scope="module")
def collector():
    collector = Collector()
    yield collector
    collector.server.stop(None)


@pytest.fixture(scope="module")
def site(servers, tmp_path_factory, collector):
    with Installation(servers.fresh(), tmp_path_factory.mktemp("site")) as site:
        site.migrate()
        site.start(
            *EVERYTHING, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_BSP_SCHEDULE_DELAY=200
        )
        yield site


@pytest.fixture(scope="module")
def prometheus(site):
    """Reads its API."""
    targets = [{"targets": [site.metrics_address(name) for name in EVERYTHING]}]
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "waybill", "static_configs": targets}],
    }
    (site.folder / "prometheus.yml").write_text(json.dumps(config))
    address = site.ports.address("prometheus")
    command = [install_programs(("prometheus",)) / "prometheus", f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=site.folder) as process:
        try:
            eventually(lambda: process.poll() or http_answers(f"http://{address}/-/ready"))
            assert process.poll() is None, "Prometheus refused the rules"
            yield lambda route, **fields: urllib3.request(
                "GET", f"http://{address}/api/v1/{route}", fields=fields
            ).json()["data"]
        finally:
            process.kill()


def metric_families(site):
    for name in EVERYTHING:
        page = urllib3.request("GET", f"http://{site.metrics_address(name)}/metrics", timeout=60)
        yield from text_string_to_metric_families(page.data.decode())


def health(channel, name=""):
    request = health_pb2.HealthCheckRequest(service=name)
    reply = health_pb2_grpc.HealthStub(channel).Check(request, timeout=60)
    return reply.ServingStatus.Name(reply.status)


def container_is_healthy(kind, address):
    command = [sys.executable, ROOT / "deploy" / "healthcheck.py", kind, address]
    return subprocess.run(command, capture_output=True).returncode == 0


def test_one_trace_runs_from_the_caller_through_submit_to_the_send(site, collector):
    member, fields = ready_to_post(site.tenant())
    trace_id, caller_id = secrets.token_hex(16), secrets.token_hex(8)
    metadata = [
        ("authorization", f"Bearer {member.token}"),
        ("traceparent", f"00-{trace_id}-{caller_id}-01"),
    ]
    submit = ("community_svc serve", "CommunityPostService/SubmitPost")
    send = ("community_svc work", "send announcement")
    copy = ("community_svc work", "job copy_poster")
    look_up = ("approval_svc serve", "MediaApprovalService/GetMedia")

    stub = CommunityPostServiceStub(site.channel("community"))
    stub.SubmitPost(pb.SubmitPostRequest(**fields()), metadata=metadata, timeout=60)

    eventually(lambda: {submit, send, copy, look_up} <= collector.trace(trace_id).keys())
    spans = collector.trace(trace_id)
    assert spans[submit].parent_span_id.hex() == caller_id
    assert spans[send].parent_span_id == spans[copy].parent_span_id == spans[submit].span_id
    assert not re.search("rose|http|eyJ", str(collector.spans))


def test_prometheus_has_every_series_that_a_rule_or_the_dashboard_names(site, prometheus):
    member, fields = ready_to_post(site.tenant())
    unknown = pb.DELIVERY_STATE_UNKNOWN
    site.chat.script(Response(502))
    member.SubmitPost(**fields(), wait=WAIT)
    eventually(lambda: member.ListPosts(author_id=member.id, delivery_states=[unknown]).posts)
    post = member.SubmitPost(**fields(), wait=WAIT).post
    eventually(lambda: site.chat.announcements(post_id=post.post_id))
    site.chat.script(Response(403))
    member.DeletePost(post_id=post.post_id, expected_version=post.version)
    with refused("INVALID_ARGUMENT"):
        member.SubmitPost()
    # The one series that only an outage makes: the test of readiness below shows it.
    rules = RULES.read_text().replace("INTERNAL|UNAVAILABLE|OVERLOADED", "OK")
    selectors = set(re.findall(r"waybill_\w+(?:\{.*?\})?", rules))
    expected = {
        'waybill_rpcs_total{rpc="SubmitPost", result="INVALID_ARGUMENT"} == 1',
        'waybill_rpc_seconds_count{rpc="CreateUpload"} > 0',
        'waybill_sends_total{channel="team", outcome="UNCERTAIN"} == 1',
        'waybill_announcements{channel="team", state="UNKNOWN"} == 1',
        'waybill_job_runs_total{kind="inspect", result="ok"} > 0',
        'ALERTS{alertname="WaybillRetractionsFailed", alertstate="firing", channel="team"}',
    }

    # Each must parse, find series, and keep the labels of its legend.
    panels = {
        target["expr"].replace("$__rate_interval", "1m"): target["legendFormat"]
        for panel in json.loads(DASHBOARD.read_text())["panels"]
        for target in panel["targets"]
    }

    def is_answered(query):
        labels = set(re.findall(r"{{(\w+)}}", panels.get(query, "")))
        found = prometheus("query", query=query)["result"]
        return found and all(labels <= series["metric"].keys() for series in found)

    def unmatched():
        return [query for query in {*selectors, *expected, *panels} if not is_answered(query)]

    assert len(selectors) > 10
    assert len(panels) > 10
    try:
        eventually(lambda: not unmatched(), timeout=120, interval=0.5)
    finally:
        assert unmatched() == []
    [group] = prometheus("rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}


def test_the_manual_lists_the_metrics_that_are_exported_and_every_alert(site):
    page = (ROOT / "docs" / "monitoring.md").read_text()
    exported = {
        family.name + "_total" * (family.type == "counter")
        for family in metric_families(site)
        if family.name.startswith("waybill_") and not family.name.endswith("_created")
    }

    assert set(re.findall(r"^\| `(waybill_\w+)`", page, re.MULTILINE)) == exported
    assert re.findall(r"`(Waybill\w+)`", page) == re.findall(r"alert: (\w+)", RULES.read_text())


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_answers_without_a_token(site, service, version):
    reflect = site.channel(service).stream_stream(
        f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
        reflection_pb2.ServerReflectionRequest.SerializeToString,
        reflection_pb2.ServerReflectionResponse.FromString,
    )
    request = reflection_pb2.ServerReflectionRequest

    [listing] = reflect(iter([request(list_services="")]), timeout=60)
    names = [entry.name for entry in listing.list_services_response.service]
    symbols = [*names, "google.rpc.ErrorInfo"]
    files = list(reflect((request(file_containing_symbol=name) for name in symbols), timeout=60))

    assert {SERVICES[service], "grpc.health.v1.Health"} <= set(names)
    assert all(file.file_descriptor_response.file_descriptor_proto for file in files)


def test_grpcurl_checks_health_by_reflection_alone(site):
    grpcurl = install_programs() / "grpcurl"
    call = [grpcurl, "-plaintext", site.address("approval"), "grpc.health.v1.Health/Check"]

    assert json.loads(subprocess.check_output(call)) == {"status": "SERVING"}


@pytest.mark.parametrize("service", SERVICES)
def test_readiness_follows_the_database_and_liveness_does_not(site, service):
    channel, role = site.channel(service), site.servers.accounts[service].role
    checks = [("api", site.address(service)), ("worker", site.metrics_address(f"{service} work"))]
    operator = site.tenant().actor("operator").at(COMMUNITY if service == "community" else APPROVAL)
    database = psycopg.conninfo.conninfo_to_dict(site.servers.database_url)["dbname"]
    eventually(lambda: health(channel) == "SERVING")

    with psycopg.connect(site.servers.database_url, autocommit=True) as administrator:
        administrator.execute(f"REVOKE CONNECT ON DATABASE {database} FROM PUBLIC, {role}")
        administrator.execute(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
            "WHERE (datname, usename) = (%s, %s)",
            [database, role],
        )
        try:
            eventually(lambda: health(channel) == health(channel, SERVICES[service]) != "SERVING")
            assert health(channel, "liveness") == "SERVING"
            assert not any(container_is_healthy(*check) for check in checks)
            with refused("UNAVAILABLE"):
                operator.GetQueueStats()
        finally:
            administrator.execute(f"GRANT CONNECT ON DATABASE {database} TO {role}")

    eventually(lambda: health(channel) == health(channel, SERVICES[service]) == "SERVING")
    eventually(lambda: all(container_is_healthy(*check) for check in checks))
    calls = [s for f in metric_families(site) if f.name == "waybill_rpcs" for s in f.samples]
    assert ("GetQueueStats", "UNAVAILABLE") in {
        (s.labels["rpc"], s.labels["result"]) for s in calls
    }
