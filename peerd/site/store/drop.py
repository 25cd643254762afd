"""Deletes data sets, ingests, old baskets and rounds."""

from sqlite3 import Connection

import numpy as np

from peerd.errors import InputError, PeerdError
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows
from peerd.mining.window import Window
from peerd.packing.batches import pack_batches
from peerd.records.datasets import Dropped, DropRequest, IngestRecord
from peerd.records.rounds import State, round_name
from peerd.site.store import datasets
from peerd.site.store.database import Database, note_drop
from peerd.site.store.rounds import STATE_NUMBERS


def drop(database: Database, request: DropRequest) -> Dropped:
    with database.writing() as connection:
        connection.execute("SAVEPOINT untouched")
        if request.round is not None or request.rounds_before is not None:
            dropped = Dropped(rounds=_drop_rounds(connection, request))
        else:
            dropped = Dropped(
                baskets=_drop_baskets(connection, request)
                if request != DropRequest(request.dataset, dry_run=request.dry_run)
                else 0
            )
        note_drop(connection)
        if request.dry_run:
            connection.execute("ROLLBACK TO untouched")
            return dropped
    try:
        database.scrub()
    except PeerdError as error:
        raise PeerdError(
            f"it is dropped, but its bytes are still in the file: {error} Run `peerd drop --scrub` later."
        ) from None
    return dropped


def _drop_rounds(connection: Connection, request: DropRequest) -> int:
    over = f"DELETE FROM rounds WHERE state != {STATE_NUMBERS[State.RUNNING]} AND"
    if request.round is None:
        return connection.execute(f"{over} started < ?", (request.rounds_before,)).rowcount
    if not connection.execute(f"{over} id = ?", (request.round,)).rowcount:
        raise InputError(f"no round {round_name(request.round)} has ended here. `peerd rounds` lists them.")
    return 1


def _drop_baskets(connection: Connection, request: DropRequest) -> int:
    snapshot = datasets.find(connection, request.dataset)
    if not snapshot:
        raise InputError(f"there is no data set {request.dataset!r}. `peerd datasets` lists them.")
    if request.whole_dataset:
        return _drop_dataset(connection, snapshot)
    ingests = datasets.ingests_of(connection, snapshot)
    if request.ingest is not None:
        chosen = [ingest for ingest in ingests if ingest.number == request.ingest]
        if not chosen:
            raise InputError(f"{request.dataset!r} has no ingest {request.ingest}. `peerd datasets` lists them.")
        gone = _drop_ingest(connection, chosen[0])
    else:
        timeless = connection.execute("SELECT id FROM ingests WHERE dataset = ? AND timeless", (snapshot.dataset,))
        if row := timeless.fetchone():
            raise InputError(
                f"ingest {row[0]} has baskets without a time, which may be older or not. Nothing was dropped. "
                "Drop that ingest first, and ingest it again with --time-column."
            )
        before = request.baskets_before or 0
        gone = sum(
            _drop_old(connection, old, before) for old in ingests if old.earliest is not None and old.earliest < before
        )
    if not datasets.ingests_of(connection, snapshot):
        # Only a data set that was ingested empty counts as empty. This one must fail a round, not shrink its answer.
        _drop_dataset(connection, snapshot)
    elif gone:
        datasets.note_change(connection, snapshot.dataset, -gone)
    return gone


def _drop_dataset(connection: Connection, snapshot: datasets.Snapshot) -> int:
    connection.execute("DELETE FROM datasets WHERE id = ?", (snapshot.dataset,))
    return snapshot.baskets


def _drop_ingest(connection: Connection, ingest: IngestRecord) -> int:
    connection.execute("DELETE FROM ingests WHERE id = ?", (ingest.number,))
    return ingest.baskets


def _drop_old(connection: Connection, ingest: IngestRecord, before: int) -> int:
    if ingest.latest is not None and ingest.latest < before:
        return _drop_ingest(connection, ingest)
    kept = _without_unused_names(Window(before).select(datasets.load_ingest(connection, ingest)))
    labels = datasets.labels_of(connection, ingest.number)
    vocabulary = datasets.pack_vocabulary(kept.names, {name: labels[name] for name in kept.names if name in labels})
    connection.execute("DELETE FROM parts WHERE ingest = ?", (ingest.number,))
    datasets.write_parts(connection, ingest.number, [*vocabulary, *map(datasets.compress, pack_batches(kept))])
    assert kept.times is not None
    connection.execute(
        "UPDATE ingests SET baskets = ?, earliest = ? WHERE id = ?", (len(kept), int(kept.times.min()), ingest.number)
    )
    return ingest.baskets - len(kept)


def _without_unused_names(baskets: Baskets) -> Baskets:
    used = baskets.item_counts() > 0
    positions = (np.cumsum(used) - 1).astype(np.uint32)
    names = [baskets.names[position] for position in np.flatnonzero(used).tolist()]
    return Baskets(Rows(baskets.rows.offsets, positions[baskets.rows.values]), names, baskets.times)
