"""Moves rows between a table's chunks until each basket lies in one, keeping the table's order where it can.

A basket that lies in one chunk stays there, and one that spans two neighbours moves to the later. The rows of all
others are partitioned by a hash of the id. Ids whose hashes collide only travel together.
"""

from collections.abc import Iterator

import numpy as np

from peerd.kernels.arrays import I64, U8, U64
from peerd.kernels.fingerprints import combine, hash_texts
from peerd.packing.spill_list import Spill
from peerd.readers.formats.matrices import group_by_row
from peerd.readers.table.parsed_rows import ParsedRows

_STAY, _MOVE_TO_NEXT, _PARTITION = range(3)


def with_whole_baskets(chunks: Spill[ParsedRows]) -> Iterator[ParsedRows]:
    """Each result is at most about twice as large as a chunk, and has each basket's rows in the table's order."""
    count, moves = len(chunks), _plan_moves(chunks)
    pieces: Spill[ParsedRows] = Spill()
    positions = np.full((count, count), -1, np.int32)
    sizes, largest = np.zeros(count, np.int64), 0
    carried: list[ParsedRows] = []
    for number in range(count):
        rows, move = chunks[number], np.concatenate([moves[bucket * count + number] for bucket in range(count)])
        staying, carried, largest = carried, [], max(largest, len(rows) + len(rows.items))
        if move.any():
            hashes, starts = _hashes_of_runs(rows)
            distinct, places = np.unique(hashes, return_inverse=True)
            groups = np.where(move == _PARTITION, _PARTITION + (distinct >> 8) % count, move).astype(np.uint32)
            groups = np.repeat(groups[places], np.diff(starts, append=len(rows)))
            take = rows.split(group_by_row(groups, np.arange(len(rows), dtype=np.uint32), _PARTITION + count))
            for partition in range(count):
                if len(piece := take(_PARTITION + partition)):
                    positions[partition, number] = pieces.append(piece)
                    sizes[partition] += len(piece) + len(piece.items)
            rows, carried = take(_STAY), [take(_MOVE_TO_NEXT)]
            del take, groups, hashes, starts, distinct, places
        rows = ParsedRows.concatenate([*filter(len, staying), rows])
        yield rows
    chunks.close()
    # Small partitions are joined, so that a few stray rows do not make many blocks.
    joined = np.cumsum(sizes) // max(largest, 1)
    for group in np.unique(joined[sizes > 0]):
        rows = ParsedRows.concatenate([pieces[at] for at in positions[joined == group].ravel().tolist() if at >= 0])
        yield rows


def _plan_moves(chunks: Spill[ParsedRows]) -> Spill[U8]:
    """For each range of hashes and each chunk: where the rows of its distinct hashes, in ascending order, must go."""
    count = len(chunks)
    bounds = np.array([(bucket << 64) // count for bucket in range(1, count)], np.uint64)
    hashes: Spill[U64] = Spill()
    for rows in chunks:
        ordered = np.sort(_hashes_of_runs(rows)[0])
        distinct = ordered[_run_starts(ordered)]
        for piece in np.split(distinct, np.searchsorted(distinct, bounds)):
            hashes.append(piece)
    moves: Spill[U8] = Spill()
    for bucket in range(count):
        pieces = [hashes[number * count + bucket] for number in range(count)]
        lengths = [len(piece) for piece in pieces]
        move = _moves(np.concatenate(pieces), np.repeat(np.arange(count), lengths))
        for part in np.split(move, np.cumsum(lengths)[:-1]):
            moves.append(part)
    return moves


def _moves(hashes: U64, chunks: I64) -> U8:
    order = np.argsort(hashes)
    starts, chunks = _run_starts(hashes[order]), chunks[order]
    repeats = np.diff(starts, append=len(hashes))
    first, last = (np.repeat(extreme.reduceat(chunks, starts), repeats) for extreme in (np.minimum, np.maximum))
    moves = np.empty(len(hashes), np.uint8)
    moves[order] = np.where(last - first > 1, _PARTITION, np.where(chunks < last, _MOVE_TO_NEXT, _STAY))
    return moves


def _hashes_of_runs(rows: ParsedRows) -> tuple[U64, I64]:
    """The hash and the first row of each run of rows with one id."""
    starts = _run_starts(*(cells.codes for cells in rows.keys))
    hashes: U64 = np.zeros(len(starts), np.uint64)
    for cells in rows.keys:
        hashes = combine(hashes, hash_texts(cells.texts.offsets, cells.texts.data, 0)[cells.codes[starts]])
    return hashes, starts


def _run_starts(*columns: np.ndarray[tuple[int, ...], np.dtype[np.unsignedinteger]]) -> I64:
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(is_start)
