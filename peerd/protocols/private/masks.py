"""Pairwise masks for secure aggregation. One site of a pair adds what the other subtracts, so they cancel in a sum."""

from collections.abc import Mapping

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from peerd.kernels import packing
from peerd.kernels.arrays import U64
from peerd.kernels.parallel import checkpoint
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.participant import Participant

_SEED_BYTES = 32
_BLOCK_BYTES = 1 << 17
_AES_BLOCK_BYTES = 16
_ZEROS = memoryview(bytes(_BLOCK_BYTES))


class Masks:
    """Each stream is AES-256 in counter mode. It is opened once and only runs forward, so no part can mask twice."""

    def __init__(self, me: int, keys: Mapping[int, bytes]) -> None:
        self._me = me
        first_block = modes.CTR(bytes(_AES_BLOCK_BYTES))
        self._streams = {site: Cipher(algorithms.AES(key), first_block).encryptor() for site, key in keys.items()}
        self._drawn = memoryview(bytearray(_BLOCK_BYTES + _AES_BLOCK_BYTES))

    def mask(self, words: U64, size: int, aggregator: int) -> bytes:
        """The number in the first `size` bytes of `words`, masked for the site that sums it. `words` is overwritten.

        Every other site must mask as many bytes for the same aggregators in the same order. The stream shared with
        the aggregator is left out, since the aggregator could remove it.
        """
        for site, stream in self._streams.items():
            if site == aggregator:
                continue
            subtracts = site < self._me
            carry = int(subtracts)
            for start in range(0, size, _BLOCK_BYTES):
                drawn = stream.update_into(_ZEROS[: size - start], self._drawn)
                carry = packing.add(words[start // 8 :], self._drawn[:drawn], carry, subtracts)
                checkpoint()
        return words.view("u1")[:size].tobytes()


def agree_on_masks(participant: Participant) -> Steps[Masks]:
    """Both sites of a pair draw a seed, so their key is fresh if either's randomness is sound."""
    sent = {site: participant.random_bytes(_SEED_BYTES) for site in participant.others}
    for site, seed in sent.items():
        yield Send([site], Message(Kind.SEED, 0, seed))
    payloads = yield Receive(participant.others, Kind.SEED, 0)
    received = participant.read_each(payloads, lambda _, reader: reader.take(_SEED_BYTES))

    def key_with(site: int) -> bytes:
        seeds = sent[site] + received[site] if participant.me < site else received[site] + sent[site]
        return HKDF(SHA256(), _SEED_BYTES, None, b"peerd masks").derive(seeds)

    return Masks(participant.me, {site: key_with(site) for site in participant.others})
