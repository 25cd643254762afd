"""A dictionary-encoded column of text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from peerd.kernels import parse
from peerd.kernels.arrays import I64, U32, Flags
from peerd.mining.naming import clean
from peerd.mining.texts import Texts


@dataclass(frozen=True, eq=False)
class Cells:
    """Dictionary-encoded cells: `codes` index `texts`, which are distinct and trimmed. Code 0 is the empty cell."""

    codes: U32
    texts: Texts

    def __getitem__(self, chosen: Any) -> "Cells":
        return Cells(self.codes[chosen], self.texts)

    def text(self, row: int) -> str:
        return self.texts[int(self.codes[row])]

    def equals(self, text: str) -> Flags:
        wanted = np.frombuffer(text.encode(), np.uint8)
        codes = np.flatnonzero(np.diff(self.texts.offsets) == len(wanted))
        for at, byte in enumerate(wanted):
            codes = codes[self.texts.data[self.texts.offsets[codes] + at] == byte]
        return np.asarray(self.codes == (codes[0] if len(codes) else len(self.texts)))

    def used(self) -> I64:
        """The codes that occur in some cell, except 0."""
        seen = np.zeros(len(self.texts), bool)
        seen[self.codes] = True
        return np.flatnonzero(seen[1:]) + 1

    def normalised_texts(self) -> Texts:
        if self.texts.data.max(initial=0) < 128:
            return self.texts
        return Texts.of([clean(text) for text in self.texts.tolist()])

    def normalised(self) -> "Cells":
        """Merges strings that are equal after trimming Unicode whitespace and NFC normalisation."""
        if (texts := self.normalised_texts()) is self.texts:
            return self
        vocabulary = parse.Vocabulary()
        return Cells(texts.encode(vocabulary, self.codes), Texts.from_vocabulary(vocabulary))

    def compacted(self) -> "Cells":
        """Without the texts that no cell has."""
        kept = np.append(0, self.used())
        codes = np.zeros(len(self.texts), np.uint32)
        codes[kept] = np.arange(len(kept))
        return Cells(codes[self.codes], self.texts.take(kept))

    @staticmethod
    def empty(size: int) -> "Cells":
        return Cells(np.zeros(size, np.uint32), Texts.of([""]))

    @staticmethod
    def concatenate(parts: Sequence["Cells"]) -> "Cells":
        vocabulary = parse.Vocabulary()
        codes = [part.texts.encode(vocabulary)[part.codes] for part in parts]
        return Cells(np.concatenate(codes), Texts.from_vocabulary(vocabulary))
