"""Warns of one item that appears under several spellings, which would split its support."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from peerd.mining.baskets import NamedItems
from peerd.wording import counted, shown

_ACCENTS = re.compile(r"[\u0300-\u036f]")
# Whitespace and punctuation are kept between digits (1.5 and 15, 1-23 and 12-3), and so is a minus sign.
_PUNCTUATION = re.compile(r"(?<!\d)[\s_.,'’`]+|[\s_.,'’`]+(?!\d)|[-–—]+(?!\d)|(?<=[^\W\d])[-–—]")
_EXAMPLES = 3
_ADVICE = "Each spelling counts as an item of its own; --aliases FILE merges them."


def _comparison_key(name: str) -> str:
    if name.isascii():
        return name.lower() if name.isalnum() else _PUNCTUATION.sub("", name.lower())
    return _PUNCTUATION.sub("", _ACCENTS.sub("", unicodedata.normalize("NFKD", name).casefold()))


def similar_names(names: Iterable[str]) -> list[list[str]]:
    """Groups of names that differ only in letter case, accents, whitespace or punctuation."""
    groups = defaultdict(list)
    for name in set(names):
        if not name.isdecimal():
            groups[_comparison_key(name)].append(name)
    return sorted(sorted(group) for key, group in groups.items() if key and len(group) > 1)


def lookalike_warnings(names: Sequence[str]) -> list[str]:
    """Items that look the same: one has, say, a no-break space, full-width letters or a float's .0."""
    joined = "".join(names)
    if 0 < joined.count(".") == sum(name.endswith(".0") and name[:-2].isdecimal() for name in names):
        spellings = ((name, name.removesuffix(".0")) for name in names)
    elif not joined.isascii() and not unicodedata.is_normalized("NFKC", joined):
        spellings = ((name, unicodedata.normalize("NFKC", name)) for name in names)
    else:
        return []
    known = set(names)
    pairs = [(name, plain) for name, plain in spellings if plain != name and plain in known]
    if not pairs:
        return []
    examples = "; ".join(f"{shown(name)} and {shown(plain)}" for name, plain in sorted(pairs)[:_EXAMPLES])
    return [f"{counted(len(pairs), 'item')} in two spellings that look alike: {examples}. {_ADVICE}"]


def name_warnings(names: Iterable[str]) -> list[str]:
    """Checks a result's frequent items, for when the sites' own item names are not available."""
    groups = similar_names(names)
    return _warning([" and ".join(map(shown, group)) for group in groups[:_EXAMPLES]], len(groups))


def spelling_warnings(sites: Mapping[str, NamedItems]) -> list[str]:
    """Compares names across sites. Similar names that one site uses together are taken as different items."""
    if len(sites) < 2:
        return []
    # Sites split from one file share one list of names, which is checked once.
    lists = {id(baskets.names): baskets.names for baskets in sites.values()}
    groups = similar_names(name for names in lists.values() for name in names)
    similar = {name for group in groups for name in group}
    similar_items = {
        key: [item for item, name in enumerate(names) if name in similar] for key, names in lists.items() if groups
    }
    sites_using = defaultdict(list)
    for site, baskets in sites.items() if groups else ():
        items = np.array(similar_items[id(baskets.names)], np.int64)
        for item in items[baskets.item_counts()[items] > 0].tolist():
            sites_using[baskets.names[item]].append(site)
    examples = []
    for group in groups:
        used = [name for name in group if sites_using[name]]
        if len(used) > 1 and not set.intersection(*(set(sites_using[name]) for name in used)):
            examples.append(" and ".join(f"{shown(name)} at {sites_using[name][0]}" for name in used))
    return _warning(examples[:_EXAMPLES], len(examples))


def _warning(examples: list[str], count: int) -> list[str]:
    if not count:
        return []
    return [f"the sites seem to spell {counted(count, 'item')} differently: {'; '.join(examples)}. {_ADVICE}"]
