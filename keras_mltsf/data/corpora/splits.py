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
        keep_glosses: never hold out a group that has the last training example of a gloss, and
            give dev and test every gloss that can be spared.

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
    if keep_glosses:  # signers who show the most signs make the best dev and test sets
        order.sort(key=lambda group: -len(_glosses(group)))
    remaining = Counter(gloss for row in rows for gloss in row.glosses)
    splits: Splits = {"train": [], "dev": [], "test": []}
    covered: dict[str, set[str]] = {"dev": set(), "test": set()}
    for covering in (keep_glosses, False):
        left = []
        for group in order:
            own = Counter(gloss for row in group for gloss in row.glosses)
            wanting = sorted(covered, key=lambda split: len(splits[split]))
            if covering:
                wanting = [split for split in covered if own.keys() - covered[split]]
                if name == "signer":  # a second signer brings many more clips than glosses
                    wanting = [
                        s for s in wanting if len(splits[s]) < 2 * HELD_OUT_SHARE * len(rows)
                    ]
                    wanting.sort(key=lambda split: len(splits[split]))
            else:
                wanting = [s for s in wanting if len(splits[s]) < HELD_OUT_SHARE * len(rows)]
            needed = keep_glosses and any(remaining[gloss] == own[gloss] for gloss in own)
            if needed or not wanting or (not keep_glosses and group is order[-1]):
                left.append(group)
            else:
                splits[wanting[0]] += group
                covered[wanting[0]] |= own.keys()
                remaining.subtract(own)
        order = left
    splits["train"] = [row for group in order for row in group]
    return {split: sorted(own, key=lambda row: row.id) for split, own in splits.items()}, name


def remarks(splits: Splits) -> list[str]:
    """What makes the dev and test figures say less than they seem to."""
    notes, train = [], splits.get("train", [])
    signers, glosses = {row.signer for row in train}, _glosses(train)
    for split in ("dev", "test"):
        rows = splits.get(split, [])
        if rows and "" in signers:
            notes.append(f"Signers are unknown, so {split} may share them with train.")
        elif shared := signers & {row.signer for row in rows}:
            notes.append(f"{split} shares {len(shared)} signers with train, which flatters.")
        lacking = glosses - _glosses(rows)
        if rows and lacking and all(len(row.glosses) <= 1 for row in train):
            notes.append(
                f"{split} lacks {len(lacking)} of {len(glosses)} glosses, such as {min(lacking)}."
            )
    return notes


def _glosses(rows: Sequence[Row]) -> set[str]:
    return {gloss for row in rows for gloss in row.glosses}
