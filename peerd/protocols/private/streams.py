"""The pseudorandom bytes that the two sites of a pair can both draw, and the other uses of AES."""

import struct
from collections.abc import Mapping
from enum import IntEnum
from math import prod

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from peerd.kernels.arrays import U8, U32, U64
from peerd.protocols.core.participant import Participant

KEY_BYTES = 32

# The last six bytes count the blocks.
_NONCE = struct.Struct(">IIH6x")


class Purpose(IntEnum):
    SUMS = 0
    SHARES = 1
    LOOKUP = 2


class Stream:
    """AES-256 in counter mode. It only runs forward, so no part of it is drawn twice."""

    def __init__(self, key: bytes, nonce: bytes = bytes(_NONCE.size)) -> None:
        self._cipher = Cipher(algorithms.AES(key), modes.CTR(nonce)).encryptor()

    def draw(self, *shape: int) -> U8:
        return np.frombuffer(self._cipher.update(bytes(prod(shape))), np.uint8).reshape(shape)


class PairKeys:
    """Both sites of a pair draw a seed, so their key is fresh if either's randomness is sound."""

    def __init__(self, me: int, sent: Mapping[int, bytes], received: Mapping[int, bytes]) -> None:
        seeds = {site: sent[site] + received[site] if me < site else received[site] + sent[site] for site in sent}
        self._keys = {site: HKDF(SHA256(), KEY_BYTES, None, b"peerd masks").derive(seeds[site]) for site in seeds}

    def stream(self, site: int, purpose: Purpose, step: int = 0, leader: int = 0) -> Stream:
        """Each must be opened only once in a round."""
        return Stream(self._keys[site], _NONCE.pack(step, leader, purpose))


def random_words(participant: Participant, *shape: int) -> U64:
    """Uniform 64-bit numbers that no other site knows."""
    return Stream(participant.random_bytes(KEY_BYTES)).draw(8 * prod(shape)).view("<u8").reshape(shape).copy()


def blocks_of(keys: U64, second_word: int = 0) -> U64:
    """An AES block for each key."""
    blocks = np.empty((len(keys), 2), "<u8")
    blocks[:, 0], blocks[:, 1] = keys, second_word
    return blocks


def encrypted(key: bytes, blocks: U8 | U64) -> U8:
    """AES as a pseudorandom function of each row of 16 bytes."""
    cipher = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
    return np.frombuffer(cipher.update(blocks.tobytes()), np.uint8).reshape(-1, 16)


def hash_to_cells(seed: bytes, blocks: U8 | U64, parts: int, cells: int) -> U32:
    """For each block, a cell in each of up to four equal parts of a table. AES is only a quick, even hash here."""
    size = cells // parts
    places = encrypted(seed, blocks).view("<u4")[:, :parts] * np.uint64(size)
    places >>= np.uint64(32)
    places += np.arange(parts, dtype=np.uint64) * size
    return np.ascontiguousarray(places, np.uint32)
