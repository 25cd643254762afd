"""Notices one item under several spellings, which would split its count."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from peerd.mining.baskets import Baskets
from peerd.wording import counted, shown

_MARKS = re.compile(r"[\u0300-\u036f]")
# Blanks and punctuation tell numbers apart (1.5 and 15, 1-23 and 12-3), and so does a minus sign.
_JOINS = re.compile(r"(?<!\d)[\s_.,'’`]+|[\s_.,'’`]+(?!\d)|[-–—]+(?!\d)|(?<=[^\W\d])[-–—]")
_EXAMPLES = 3
_ADVICE = "Each spelling counts as an item of its own; --aliases FILE merges them."


def _skeleton(name: str) -> str:
    if name.isascii():
        return name.lower() if name.isalnum() else _JOINS.sub("", name.lower())
    return _JOINS.sub("", _MARKS.sub("", unicodedata.normalize("NFKD", name).casefold()))


def similar_names(names: Iterable[str]) -> list[list[str]]:
    """Groups of names that differ only in letter case, accents, blanks or punctuation."""
    groups = defaultdict(list)
    for name in set(names):
        if not name.isdecimal():
            groups[_skeleton(name)].append(name)
    return sorted(sorted(group) for skeleton, group in groups.items() if skeleton and len(group) > 1)


def lookalike_warnings(names: Sequence[str]) -> list[str]:
    """Items that look the same on a screen: one has, say, a no-break space or full-width letters."""
    if (joined := "".join(names)).isascii() or unicodedata.is_normalized("NFKC", joined):
        return []
    known = set(names)
    twins = [
        (name, plain) for name in names if (plain := unicodedata.normalize("NFKC", name)) != name and plain in known
    ]
    if not twins:
        return []
    examples = "; ".join(f"{shown(name)} and {shown(plain)}" for name, plain in sorted(twins)[:_EXAMPLES])
    return [f"{counted(len(twins), 'item')} in two spellings that look alike: {examples}. {_ADVICE}"]


def name_warnings(names: Iterable[str]) -> list[str]:
    """For the frequent items of a result, when the sites' own names are not at hand."""
    groups = similar_names(names)
    return _warning([" and ".join(map(shown, group)) for group in groups[:_EXAMPLES]], len(groups))


def spelling_warnings(sites: Mapping[str, Baskets]) -> list[str]:
    """Spellings that some site uses side by side are taken as different items."""
    if len(sites) < 2:
        return []
    # The parts of one file share one list of names.
    lists = {id(baskets.names): baskets.names for baskets in sites.values()}
    groups = similar_names(name for names in lists.values() for name in names)
    suspects = {name for group in groups for name in group}
    places = {
        key: [item for item, name in enumerate(names) if name in suspects] for key, names in lists.items() if groups
    }
    users = defaultdict(list)
    for site, baskets in sites.items() if groups else ():
        items = np.array(places[id(baskets.names)], np.int64)
        for item in items[baskets.item_counts()[items] > 0].tolist():
            users[baskets.names[item]].append(site)
    examples = []
    for group in groups:
        used = [name for name in group if users[name]]
        if len(used) > 1 and not set.intersection(*(set(users[name]) for name in used)):
            examples.append(" and ".join(f"{shown(name)} at {users[name][0]}" for name in used))
    return _warning(examples[:_EXAMPLES], len(examples))


def _warning(examples: list[str], count: int) -> list[str]:
    if not count:
        return []
    return [f"the sites seem to spell {counted(count, 'item')} differently: {'; '.join(examples)}. {_ADVICE}"]
