"""OpenTelemetry spans, exported only when the standard OTEL_* variables name a collector."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_tracer = trace.get_tracer("waybill")
_propagator = TraceContextTextMapPropagator()


@contextmanager
def exporting(service_name: str) -> Iterator[None]:
    if not {"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"} & set(os.environ):
        yield
        return
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import SERVICE_NAME, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME", service_name)
    provider = TracerProvider(resource=Resource.create({SERVICE_NAME: name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()


@contextmanager
def span(name: str, traceparent: object = None, **attributes: str | int) -> Iterator[trace.Span]:
    if not traceparent and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        # Nothing is exported and there is no trace to pass on.
        yield trace.INVALID_SPAN
        return
    parent = _propagator.extract({"traceparent": traceparent}) if traceparent else None
    # An exception's text can hold a caption or a URL.
    with _tracer.start_as_current_span(
        name, parent, attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        yield current


def set_result(current: trace.Span, result: str) -> None:
    current.set_attribute("waybill.result", result)
    if result != "OK":
        current.set_status(trace.StatusCode.ERROR)


def traceparent() -> str | None:
    """The current span, to store beside work that another process will continue."""
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return carrier.get("traceparent")
