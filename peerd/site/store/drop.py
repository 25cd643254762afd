"""Deletes baskets and rounds, so that no byte of them stays. Only the segments that hold such baskets are rewritten."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import U64, Flags
from peerd.kernels.fingerprints import intersect
from peerd.mining.baskets import ID_SEPARATOR, NO_TIME
from peerd.mining.texts import Texts
from peerd.mining.window import Window
from peerd.records.datasets import Dropped, DropRequest
from peerd.records.rounds import State, round_name
from peerd.site.store import audit, catalog, cohorts, hashes, rounds, space
from peerd.site.store.catalog import Snapshot
from peerd.site.store.change import changing
from peerd.site.store.database import DamageError
from peerd.site.store.erasures import Erasures
from peerd.site.store.segments import Segment
from peerd.site.store.store import Store
from peerd.wording import counted, plain_time, shown

Going = dict[Segment, Flags | None]
"""The baskets to delete from each segment. None stands for all."""

_ROUNDS_PER_TRANSACTION = 16


def drop(store: Store, request: DropRequest) -> Dropped:
    if not request.dry_run:
        space.use_reserve(store.folder)
    if request.round is not None or request.rounds_before is not None:
        dropped = Dropped(rounds=_drop_rounds(store, request))
    elif request.basket_ids or request.customers:
        with store.changing:
            dropped = _erase(store, request)
    elif request.whole_dataset or request.ingest is not None or request.baskets_before is not None:
        with store.changing:
            dropped = Dropped(baskets=(_drop_dataset if request.whole_dataset else _drop_part)(store, request))
    else:
        store.database.scrub(always=True)
        dropped = Dropped()
    if request.dry_run:
        return dropped
    if dropped.baskets and request.dataset and not request.whole_dataset:
        dropped = replace(dropped, emptied=not store.snapshot(request.dataset).dataset.ingests)
    store.sweep()
    return replace(dropped, in_use=not store.database.checkpoint(wait_seconds=1) or store.files.any_retired)


def _drop_rounds(store: Store, request: DropRequest) -> int:
    with store.database.reading() as connection:
        if request.round is None:
            # Reading each record checks the columns that chose it.
            old = rounds.records(connection, "started < ?", request.rounds_before or 0)
            ids = [record.round for record in old if record.state is not State.RUNNING]
        else:
            ids = [request.round] if rounds.has_ended(connection, request.round) else []
    if request.round is not None and not ids:
        raise InputError(f"no round {round_name(request.round)} has ended here. `peerd rounds` lists them.")
    # In short transactions, since a round that starts must write its record.
    for start in range(0, 0 if request.dry_run else len(ids), _ROUNDS_PER_TRANSACTION):
        with store.database.writing() as connection:
            rounds.remove(connection, batch := ids[start : start + _ROUNDS_PER_TRANSACTION])
            for round_id in batch:
                audit.append(connection, "drop", round_name(round_id), "the round and its result")
        store.database.checkpoint()
    return len(ids)


def _existing(store: Store, name: str) -> Snapshot:
    snapshot = store.snapshot(name)
    if snapshot.id is None:
        raise InputError(f"there is no data set {name!r}. `peerd datasets` lists them.")
    return snapshot


def _drop_dataset(store: Store, request: DropRequest) -> int:
    baskets = 0
    with suppress(DamageError):
        baskets = _existing(store, request.dataset).baskets
    if not request.dry_run:
        with store.database.writing() as connection:
            files = catalog.remove_dataset(connection, request.dataset)
            audit.append(connection, "drop", request.dataset, f"{counted(baskets, 'basket')}: the whole data set")
        store.files.retire(files)
        store.forget(request.dataset)
    return baskets


def _drop_part(store: Store, request: DropRequest) -> int:
    snapshot = _existing(store, request.dataset)
    if request.ingest is None:
        if timeless := [share.ingest for one in snapshot.segments for share in one.head.shares if share.timeless]:
            raise InputError(
                f"ingest {timeless[0]} has baskets without a time, which may be older or not. Nothing was dropped. "
                "Drop that ingest first, and ingest it again with --time-column."
            )
        before = request.baskets_before or 0
        return delete(store, snapshot, older_than(snapshot, before), f"before {plain_time(before)}", request.dry_run)
    with store.database.reading() as connection:
        if request.ingest not in catalog.read_ingests(connection, snapshot):
            raise InputError(f"{request.dataset!r} has no ingest {request.ingest}. `peerd datasets` lists them.")
    going: Going = {
        segment: None if len(segment.head.shares) == 1 else segment.ingests() == request.ingest
        for segment in snapshot.segments
        if any(share.ingest == request.ingest for share in segment.head.shares)
    }
    return delete(store, snapshot, going, f"ingest {request.ingest}", request.dry_run, ingest=request.ingest)


def older_than(snapshot: Snapshot, before: int, old_ingests: Sequence[int] = ()) -> Going:
    """A basket without a time counts if it is of one of the `old_ingests`."""
    going: Going = {}
    for segment in snapshot.segments:
        if segment.latest is not None and segment.latest < before and not segment.timeless:
            going[segment] = None
        elif (segment.earliest is not None and segment.earliest < before) or any(
            share.timeless and share.ingest in old_ingests for share in segment.head.shares
        ):
            times = segment.times()
            going[segment] = np.where(times == NO_TIME, np.isin(segment.ingests(), old_ingests), times < before)
    return going


def delete(
    store: Store, snapshot: Snapshot, going: Going, which: str, dry_run: bool = False, *, ingest: int | None = None
) -> int:
    """Gives how many baskets go. It is one transaction, unless the disk has room only for a segment at a time."""
    count = sum(segment.baskets if flags is None else int(flags.sum()) for segment, flags in going.items())
    if dry_run or not (count or ingest):
        return count
    try:
        with changing(store, snapshot) as change:
            change.dropping = f"{counted(count, 'basket')}: {which}"
            change.swap([segment for segment, flags in going.items() if flags is None], [])
            for segment, flags in going.items():
                if flags is not None:
                    if change.removed and not space.has_room(store.folder, segment.size):
                        change.commit()
                        store.database.checkpoint()
                        space.use_reserve(store.folder)
                    change.remove(segment, flags)
            if ingest:
                change.removed_ingests = {ingest}
                # The claim to be complete may have come with that ingest.
                damaged = [number for number in change.dataset.damaged if number != ingest]
                change.dataset = replace(change.dataset, damaged=damaged, complete_until=None)
            change.commit()
    finally:
        store.forget(snapshot.dataset.name)
    return count


def _erase(store: Store, request: DropRequest) -> Dropped:
    with store.database.reading() as connection:
        erasures = Erasures.read(connection, store.folder)
    wanted = Texts.of(sorted({*request.customers} or {*request.basket_ids}))
    if (np.diff(wanted.offsets) == 0).any():
        raise InputError("the id to erase is empty")
    column = "customers" if request.customers else "ids"
    snapshots = [_existing(store, request.dataset)] if request.dataset else store.snapshots()
    segments = [segment for snapshot in snapshots for segment in snapshot.segments]
    unsearched = sum(segment.baskets for segment in segments if column not in segment.fields)
    if segments and not any(column in segment.fields for segment in segments):
        option = "--customer-column" if request.customers else "--basket-column"
        raise InputError(
            f"these baskets were stored without {option}, so none can be found. "
            "Nothing was erased. Ingest them anew with it, then erase again."
        )
    digests = (
        [erasures.of_customers(request.dataset, wanted), erasures.marker(request.dataset, column)]
        if request.customers
        else []
    )
    found = [(snapshot, _find(snapshot, request, wanted, erasures, digests)) for snapshot in snapshots]
    if not request.dry_run:
        # First, so that even after a crash nothing that was asked for can come back.
        with store.database.writing() as connection:
            erasures.write(connection, store.folder, digests)
            if request.customers and any(going for _, going in found):
                cohorts.forget_fingerprints(connection)
    # The audit log is kept for good, so it does not say who.
    which = f"erased for {counted(len(wanted), 'customer' if request.customers else 'id')}"
    count = sum(delete(store, snapshot, going, which, request.dry_run) for snapshot, going in found)
    return Dropped(count, 0, unsearched)


def _find(snapshot: Snapshot, request: DropRequest, wanted: Texts, erasures: Erasures, digests: list[U64]) -> Going:
    """Adds the digests of the baskets that it finds."""
    name, window, keys = snapshot.dataset.name, Window(request.since, request.until), np.sort(hashes.of_texts(wanted))
    going: Going = {}
    ids: list[str] = []
    for segment in snapshot.segments:
        if request.customers and "customers" in segment.fields and np.isin(segment.customer_hashes(), keys).any():
            baskets = segment.load_all()
            assert baskets.customers is not None
            flags = np.isin(hashes.of_texts(baskets.customers.texts), keys)[baskets.customers.codes]
        elif request.basket_ids and "ids" in segment.fields and intersect(keys, segment.id_hashes()):
            baskets = segment.load_all()
            assert baskets.ids is not None
            flags = np.isin(hashes.of_texts(baskets.ids), keys) & window.inside(hashes.times_of(baskets))
        else:
            continue
        going[segment], erased = flags, baskets.take(np.flatnonzero(flags))
        if erased.ids is not None:
            digests += [erasures.of_ids(name, erased.ids), erasures.of_baskets(name, erased, hashes.of_items(erased))]
            digests += [erasures.marker(name, "ids")] if request.basket_ids else []
            ids += erased.ids.tolist() if request.basket_ids else []
    _check_found(request, ids, erasures, name)
    return going


def _check_found(request: DropRequest, found: list[str], erasures: Erasures, dataset: str) -> None:
    """A mistyped id must not pass for an erasure, nor one that many baskets have take them all."""
    for basket_id in request.basket_ids:
        count, text = found.count(basket_id), shown(basket_id.replace(ID_SEPARATOR, ","))
        if not count and not (len(erasures) and erasures.has(erasures.of_ids(dataset, Texts.of([basket_id])))[0]):
            raise InputError(f"{dataset!r} has no basket {text}. Nothing was dropped.")
        if count > 1 and request.since is None and request.until is None:
            raise InputError(
                f"{counted(count, 'basket')} have the id {text}. Nothing was dropped. "
                "Say which with --since and --until."
            )
