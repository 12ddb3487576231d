"""Prometheus metrics. With several workers, the counts are shared through PROMETHEUS_MULTIPROC_DIR."""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from policylang.diagnostics import printable, shorten
from policyrun.serving.runner import Runner

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class Metrics(Collector):
    """Labels come only from the folder, never from a request, so a caller cannot make their number grow."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._registry, self._counted_drops = runner, CollectorRegistry(), 0
        own = None if SHARED_FOLDER in os.environ else self._registry
        if own is None:
            multiprocess.MultiProcessCollector(self._registry)
        self._registry.register(self)
        seconds = Histogram(
            "policyrun_rank_seconds", "Time to serve a ranking.", ["policy", "arm"], buckets=_BUCKETS, registry=own
        )
        refused = Counter("policyrun_refused", "Requests that were refused.", ["policy", "status"], registry=own)
        unmet = Counter("policyrun_unmet", "Rankings in which a rule was unmet.", ["policy", "rule"], registry=own)
        self.seconds, self.refused, self.unmet = cache(seconds.labels), cache(refused.labels), cache(unmet.labels)
        self._drops = Counter("policyrun_log_dropped", "Records that the decision log dropped.", registry=own)

    def count_drops(self) -> None:
        dropped = self._runner.dropped_records
        if dropped > self._counted_drops:
            self._drops.inc(dropped - self._counted_drops)
            self._counted_drops = dropped

    def render(self) -> bytes:
        self.count_drops()
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        serving = GaugeMetricFamily("policyrun_serving", "1 if a version serves.", labels=["policy", "kind", "version"])
        failed = GaugeMetricFamily(
            "policyrun_load_failed", "1 while a file does not load.", labels=["policy", "kind", "diagnostic"]
        )
        for status in self._runner.status():
            names = [printable(status["name"]), status["kind"]]
            first = [
                f"{d['file']}:{d['line']}:{d['column']}: {shorten(d['message'], 200)}"
                for d in status["diagnostics"][:1]
            ]
            serving.add_metric([*names, status["version"] or ""], status["serving"])
            failed.add_metric([*names, printable("".join(first))], bool(first))
        yield from (serving, failed)
