"""Keeps the traces and metrics that the processes give out, for the privacy search."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import urllib3
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc


class TraceCollector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        # Protobuf holds strings as they are, so these can be searched like text.
        self.exports = []
        self.spans = 0
        self._server = grpc.server(ThreadPoolExecutor(1))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(self, self._server)
        self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def Export(self, request, context):
        self.exports.append(request.SerializeToString())
        self.spans += sum(len(s.spans) for r in request.resource_spans for s in r.scope_spans)
        return trace_service_pb2.ExportTraceServiceResponse()

    def close(self):
        self._server.stop(None).wait()


class MetricsScraper:
    """A process forgets its metrics when it is killed, so they are read throughout the run."""

    def __init__(self, addresses):
        self._addresses = addresses
        self.pages = {name: [] for name in addresses}

    def scrape(self, timeout):
        for name, address in self._addresses.items():
            with suppress(urllib3.exceptions.HTTPError):
                url = f"http://{address}/metrics"
                page = urllib3.request("GET", url, timeout=timeout, retries=False)
                self.pages[name].append(page.data)
