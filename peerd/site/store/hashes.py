"""Hashes of baskets by what they hold, whatever their items' order or numbering. Stores keep some of them."""

import numpy as np

from peerd.kernels import fingerprints
from peerd.kernels.arrays import I64, U64
from peerd.kernels.fingerprints import combine
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.mining.cells import Cells
from peerd.mining.texts import Texts

RUN_LENGTH = 20
"""Fewer consecutive baskets than this could be the same in two files by chance."""

_SAMPLED_RUNS = 16
_FEWEST_DISTINCT_IN_A_RUN = 5


def of_texts(texts: Texts, seed: int = 0) -> U64:
    return fingerprints.hash_texts(texts.offsets, texts.data, seed)


def sha256(data: bytes) -> bytes:
    from cryptography.hazmat.primitives.hashes import SHA256, Hash

    hashed = Hash(SHA256())
    hashed.update(data)
    return hashed.finalize()


def keyed(key: bytes, purpose: str, first: U64, second: U64) -> U64:
    """Half of an AES block for each pair of words: a keyed function that takes a million ids in one call."""
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

    aes = algorithms.AES(HKDFExpand(SHA256(), len(key), purpose.encode()).derive(key))
    blocks = np.column_stack([first, second]).astype("<u8").tobytes()
    return np.frombuffer(Cipher(aes, modes.ECB()).encryptor().update(blocks), "<u8")[::2].copy()


def of_items(baskets: Baskets) -> U64:
    """Raises if a basket has an item twice, or one that is not among the names."""
    return fingerprints.hash_baskets(baskets.rows.offsets, baskets.rows.values, of_texts(Texts.of(baskets.names)))


def times_of(baskets: Baskets) -> I64:
    return np.full(len(baskets), NO_TIME) if baskets.times is None else baskets.times


def with_times(hashes: U64, baskets: Baskets) -> U64:
    return combine(hashes, np.ascontiguousarray(times_of(baskets)).view(np.uint64))


def of_contents(baskets: Baskets, items: U64) -> U64:
    """Of every stored field but the id, given `of_items`. An empty cell counts as its column's absence does."""
    contents = with_times(items, baskets)
    for name, cells in [("", baskets.customers), *baskets.columns.items()]:
        if cells is not None:
            contents += _of_cells(cells, int(of_texts(Texts.of([name]))[0]))
    if baskets.amounts is not None:
        entries = combine(of_texts(Texts.of(baskets.names))[baskets.rows.values], baskets.amounts.view(np.uint64))
        sums = np.cumsum(np.append(np.uint64(0), entries * (baskets.amounts != 0)))
        contents += np.diff(sums[baskets.rows.offsets])
    return contents


def _of_cells(cells: Cells, seed: int) -> U64:
    hashes = of_texts(cells.texts, seed)
    hashes[0] = 0
    return hashes[cells.codes]


def of_runs(items: U64) -> U64:
    """A hash of each run of consecutive baskets, given `of_items`: a sum over neighbouring pairs, so order counts."""
    sums = np.cumsum(np.append(np.uint64(0), combine(items[:-1], items[1:])))
    return sums[RUN_LENGTH - 1 :] - sums[: max(len(sums) - RUN_LENGTH + 1, 0)]


def sampled_runs(items: U64) -> list[int]:
    """Evenly spaced from the first run to the last. One of only a few distinct baskets could recur anywhere."""
    if len(items) < RUN_LENGTH:
        return []
    starts = sorted(set(np.linspace(0, len(items) - RUN_LENGTH, _SAMPLED_RUNS).astype(int).tolist()))
    runs = [items[start : start + RUN_LENGTH] for start in starts]
    return [int(of_runs(run)[0]) for run in runs if len(set(run.tolist())) >= _FEWEST_DISTINCT_IN_A_RUN]
