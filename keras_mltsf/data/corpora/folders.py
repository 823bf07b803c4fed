"""Isolated signs, one folder a gloss."""

import re
from pathlib import Path

from keras_mltsf.data.corpora.splits import Splits
from keras_mltsf.data.frames import find_clips, visible_entries
from keras_mltsf.data.manifest import Clip, Row, as_gloss, split_glosses
from keras_mltsf.data.table import normalise
from keras_mltsf.errors import InputError

_SPLIT_NAMES = {
    "train": "train", "dev": "dev", "val": "dev", "valid": "dev", "validation": "dev",
    "test": "test",
}  # fmt: skip


def given_splits(root: Path, signer_pattern: str | None) -> Splits | None:
    """The splits, if the gloss folders lie in folders named train, dev or val, and test."""
    folders = [entry for entry in visible_entries(root) if entry.is_dir()]
    names = [_SPLIT_NAMES.get(folder.name.lower(), "") for folder in folders]
    if "train" not in names or "" in names:
        return None
    splits: Splits = {}
    for name, folder in zip(names, folders, strict=True):
        splits.setdefault(name, []).extend(sign_rows(folder, signer_pattern))
    return splits


def sign_rows(root: Path, signer_pattern: str | None) -> list[Row]:
    """Args:
    signer_pattern: a regular expression that finds the signer in `gloss/clip`. Its first group,
        if it has one, is the name.
    """
    try:
        pattern = re.compile(signer_pattern or "")
    except re.error as error:
        raise InputError(f"--signer-pattern is not a regular expression: {error}") from None
    rows = []
    for folder in filter(Path.is_dir, visible_entries(root)):
        for path in find_clips(folder):
            name = normalise(path.relative_to(root).as_posix())
            match = pattern.search(name)
            if not match:
                raise InputError(f"{path}: --signer-pattern finds no signer in {name!r}")
            signer = match[min(pattern.groups, 1)] or ""
            rows.append(Row(name, Clip(path), split_glosses(as_gloss(folder.name)), signer))
    if not rows:
        raise InputError(
            f"{root}: expected a folder for each gloss, holding videos, frame folders or tracks"
        )
    return rows
