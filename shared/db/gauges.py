"""Prometheus gauges that are read from the database at each scrape."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from shared.db.connections import Database
from shared.errors import Transient
from shared.process import deadline

_SCRAPE_SECONDS = 5


class _DatabaseCollector(Collector):
    def __init__(self, db: Database, read: Callable[[sa.Connection], Iterable[Metric]]) -> None:
        self._db = db
        self._read = read

    def describe(self) -> list[Metric]:
        return []

    def collect(self) -> list[Metric]:
        try:
            with deadline.within(_SCRAPE_SECONDS), self._db.connect() as conn:
                gauges = list(self._read(conn))
        except Transient:
            gauges = []
        up = GaugeMetricFamily("waybill_database_up", "Whether the queues were read", bool(gauges))
        return [*gauges, up]


@contextmanager
def exported(db: Database, read: Callable[[sa.Connection], Iterable[Metric]]) -> Iterator[None]:
    collector = _DatabaseCollector(db, read)
    REGISTRY.register(collector)
    try:
        yield
    finally:
        REGISTRY.unregister(collector)
