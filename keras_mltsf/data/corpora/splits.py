"""Seeded splits for corpora that have none."""

import random
from collections import Counter
from collections.abc import Callable, Sequence

from keras_mltsf.data.manifest import Row

Splits = dict[str, list[Row]]
HELD_OUT_SHARE = 0.1

_GROUPINGS: dict[str, Callable[[Row], str]] = {
    "signer": lambda row: row.signer,
    "recording": lambda row: str(row.clip.path),
    "clip": lambda row: row.id,
}


def split_rows(rows: Sequence[Row], seed: int, keep_glosses: bool = False) -> tuple[Splits, str]:
    """About a tenth each for dev and test, by the widest grouping that gives three groups.

    Args:
        keep_glosses: never hold out a group that has the last training example of a gloss.

    Returns:
        The splits, and the grouping's name.
    """
    for name, key in _GROUPINGS.items():  # noqa: B007
        groups: dict[str, list[Row]] = {}
        for row in rows:
            groups.setdefault(key(row), []).append(row)
        if len(groups) >= 3 and "" not in groups:
            break
    order = sorted(groups.values(), key=lambda group: group[0].id)
    random.Random(seed).shuffle(order)
    remaining = Counter(gloss for row in rows for gloss in row.glosses)
    splits: Splits = {"train": [], "dev": [], "test": []}
    for group in order:
        own = Counter(gloss for row in group for gloss in row.glosses)
        needed = group is order[-1] or (keep_glosses and any(remaining[g] == own[g] for g in own))
        wanting = min(("dev", "test"), key=lambda split: len(splits[split]))
        if needed or len(splits[wanting]) >= HELD_OUT_SHARE * len(rows):
            splits["train"] += group
        else:
            splits[wanting] += group
            remaining -= own
    return {split: sorted(own, key=lambda row: row.id) for split, own in splits.items()}, name
