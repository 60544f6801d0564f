"""Grouping of unsorted records by a key."""

from collections import defaultdict
from collections.abc import Callable, Iterable


def group_by[Item, Key](items: Iterable[Item], key: Callable[[Item], Key]) -> defaultdict[Key, list[Item]]:
    """Group `items` in order of first appearance. A missing key gives an empty list."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
