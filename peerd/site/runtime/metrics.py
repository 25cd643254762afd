"""Running totals, and their Prometheus endpoint. The client library is imported only if that is turned on."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from peerd.errors import InputError, PeerdError
from peerd.site.identity.addresses import Address

# Name: (meaning, label)
_TOTALS = {
    "rounds": ("Rounds that ended here.", "outcome"),
    "round_seconds": ("Time from their start to their end.", "outcome"),
    "sent_bytes": ("Bytes of the rounds' requests to other sites.", "rpc"),
    "sent_messages": ("Requests of rounds to other sites.", "rpc"),
    "retries": ("Calls to another site that had to be repeated.", "member"),
    "relayed_bytes": ("Bytes carried for another member, both ways, by the one that called.", "member"),
    "ingests": ("Ingests that ended here.", "outcome"),
    "denied_calls": ("Calls refused for lack of the right.", "rpc"),
}

Gauges = Callable[[], Mapping[str, tuple[str, float]]]
"""Gives each gauge's meaning and present value, by name."""


class Metrics:
    def __init__(self) -> None:
        self._totals: dict[str, dict[str, float]] = {name: defaultdict(float) for name in _TOTALS}
        self._gauges: Gauges = dict

    def add(self, name: str, label: str, amount: float = 1) -> None:
        """Only from the event loop."""
        self._totals[name][label] += amount

    def publish(self, address: Address, gauges: Gauges) -> None:
        try:
            from prometheus_client import REGISTRY, start_http_server
        except ImportError:
            raise InputError("the setting `metrics` needs an extra: pip install 'peerd[metrics]'") from None
        self._gauges = gauges
        REGISTRY.register(self)
        try:
            start_http_server(address.port, address.host)
        except OSError as error:
            raise PeerdError(f"cannot serve metrics on {address}: {error.strerror}. Change `metrics`.") from None

    def collect(self) -> Iterator[Any]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        for name, (meaning, label) in _TOTALS.items():
            family = CounterMetricFamily(f"peerd_{name}", meaning, labels=[label])
            for value, total in list(self._totals[name].items()):
                family.add_metric([value], total)
            yield family
        for name, (meaning, level) in self._gauges().items():
            yield GaugeMetricFamily(f"peerd_{name}", meaning, level)
