"""Strings in two flat arrays, as in Arrow, so that basket ids and dates need no Python object each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from peerd.errors import InputError
from peerd.kernels import parse, rows
from peerd.kernels.arrays import I64, U8, U32
from peerd.mining.rows import offsets_of
from peerd.wording import shown

ENCODING_ADVICE = "Name its encoding, such as --encoding cp1252 or --encoding utf-16, or save it as UTF-8."


def decoded(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise _not_utf8(raw) from None


def _not_utf8(raw: bytes) -> InputError:
    return InputError(f"{shown(raw.decode(errors='replace'))} is not UTF-8 text. {ENCODING_ADVICE}")


@dataclass(frozen=True, eq=False)
class Texts:
    """Text t is the UTF-8 in data[offsets[t]:offsets[t + 1]]."""

    offsets: I64
    data: U8

    @staticmethod
    def of(texts: Sequence[str]) -> "Texts":
        raw = [text.encode() for text in texts]
        return Texts(offsets_of(np.fromiter(map(len, raw), np.int64)), np.frombuffer(b"".join(raw), np.uint8))

    @staticmethod
    def from_vocabulary(vocabulary: parse.Vocabulary) -> "Texts":
        return Texts(*vocabulary.arrays())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, position: int) -> str:
        return decoded(self.data[self.offsets[position] : self.offsets[position + 1]].tobytes())

    def tolist(self) -> list[str]:
        try:
            return parse.decode(self.offsets, self.data)
        except UnicodeDecodeError as error:
            raise _not_utf8(error.object) from None

    def take(self, positions: I64) -> "Texts":
        starts = self.offsets[:-1][positions]
        offsets = offsets_of(self.offsets[1:][positions] - starts)
        return Texts(offsets, rows.gather(self.data, starts, offsets))

    def slice(self, start: int, stop: int) -> "Texts":
        offsets = self.offsets[start : stop + 1]
        return Texts(offsets - offsets[0], self.data[offsets[0] : offsets[-1]])

    @staticmethod
    def concatenate(parts: Sequence["Texts"]) -> "Texts":
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return Texts(offsets_of(lengths), np.concatenate([part.slice(0, len(part)).data for part in parts]))

    def encode(self, vocabulary: parse.Vocabulary, chosen: U32 | None = None) -> U32:
        """The vocabulary's code for each string, or for each chosen one. New strings are added to it."""
        positions = np.arange(len(self), dtype=np.uint32) if chosen is None else np.ascontiguousarray(chosen)
        return vocabulary.encode(self.offsets, self.data, positions)
