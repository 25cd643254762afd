"""A throw-away site as a Ray actor. Everything here runs on the node that Ray chose."""

from collections.abc import Sequence
from dataclasses import replace

import ray

from peerd.errors import InputError
from peerd.mesh.local import ThrowawaySite
from peerd.mining.query import Query
from peerd.protocols.core.messages import Progress
from peerd.protocols.core.outcome import Outcome
from peerd.readers.options import ReadOptions
from peerd.readers.part_files import PartFiles
from peerd.readers.read import read
from peerd.readers.summary import ReadSummary
from peerd.site.identity.cards import Card


class RaySite:
    def __init__(self) -> None:
        self._host = ray.util.get_node_ip_address()
        self._site: ThrowawaySite
        self._progress: Progress | None = None

    def start(self, name: str) -> Card:
        self._site = ThrowawaySite(name, self._host)
        return self._site.client.home.card()

    def trust(self, cards: Sequence[Card]) -> None:
        self._site.client.home.trust(cards)

    def ingest(self, paths: Sequence[str | PartFiles], options: ReadOptions) -> list[ReadSummary]:
        return [self._ingest_file(path, options) for path in paths]

    def _ingest_file(self, path: str | PartFiles, options: ReadOptions) -> ReadSummary:
        try:
            reading = read(path, options)
        except InputError as error:
            raise InputError(f"on the Ray node at {self._host}: {error}") from None
        # Two files may hold the same baskets, which an ingest would otherwise refuse.
        self._site.client.ingest([(reading.source, replace(reading.baskets, labels={}))], again=True)
        return reading.summary

    def mine(self, query: Query) -> Outcome:
        return self._site.client.mine(query, on_progress=lambda level: setattr(self, "_progress", level)).outcome

    def progress(self) -> Progress | None:
        return self._progress
