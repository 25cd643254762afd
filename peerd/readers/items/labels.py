"""Chooses each item's label from a table's label column."""

from collections.abc import Sequence

import numpy as np

from peerd.kernels import layouts, parse
from peerd.kernels.arrays import U32
from peerd.mining.cells import Cells
from peerd.mining.naming import clean
from peerd.mining.texts import Texts


class LabelCounts:
    """How often each item has each label."""

    def __init__(self) -> None:
        self._vocabulary = parse.Vocabulary()
        self._items = self._labels = np.empty(0, np.uint32)
        self._counts = np.empty(0, np.int64)

    def add(self, items: U32, labels: Cells) -> None:
        labelled = labels.codes != 0
        items, labels = items[labelled], labels[labelled]
        pairs, firsts = layouts.encode_pairs(items, labels.codes)
        counts = np.append(self._counts, np.bincount(pairs, minlength=len(firsts)))
        items = np.append(self._items, items[firsts])
        codes = np.append(self._labels, labels.texts.encode(self._vocabulary, labels.codes[firsts]))
        pairs, firsts = layouts.encode_pairs(items, codes)
        self._items, self._labels = items[firsts], codes[firsts]
        self._counts = np.bincount(pairs, counts).astype(np.int64)

    def most_frequent(self, names: Sequence[str]) -> dict[str, str]:
        """An item's first label is often wrong: exports put remarks such as "damaged" there."""
        order = np.lexsort((-self._counts, self._items))
        best = order[np.unique(self._items[order], return_index=True)[1]]
        texts = Texts.from_vocabulary(self._vocabulary).tolist()
        chosen = zip(self._items[best].tolist(), self._labels[best].tolist(), strict=True)
        return {names[item]: text for item, label in chosen if (text := clean(texts[label]))}
