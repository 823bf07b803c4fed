"""Isolated signs, one folder a gloss, or with the gloss in each file's name."""

import re
from collections import Counter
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
_CONTAINERS = ("clips", "videos", "recordings", "frames", "data", "raw")
_TAKE = re.compile(
    r"(?i)(?:[ _.-]+(?:take|v)?[ _-]*[0-9]+| *\([0-9]+\))+$|(?<=[^\W\d_]{2})[0-9]{1,2}$"
)
_CAMERA_NAME = re.compile(r"(?i)(IMG|VID|MVI|PXL|DSC|MOV|WIN|GOPR)[_-]?[0-9]{4}")


def given_splits(root: Path, signer_pattern: str | None) -> Splits | None:
    """The splits, if the gloss folders lie in folders named train, dev or val, and test."""
    folders = [entry for entry in visible_entries(root) if entry.is_dir() and find_clips(entry)]
    names = [_SPLIT_NAMES.get(folder.name.lower(), "") for folder in folders]
    if "train" not in names or "" in names:
        return None
    splits: Splits = {}
    for name, folder in zip(names, folders, strict=True):
        splits.setdefault(name, []).extend(sign_rows(folder, signer_pattern))
    return splits


def sign_rows(root: Path, signer_pattern: str | None, least_glosses: int = 1) -> list[Row]:
    """A row for each clip in a gloss's folder, or else for each clip that is named after one.

    Args:
        signer_pattern: a regular expression that finds the signer in `gloss/clip`. Its first
            group, if it has one, is the name.
        least_glosses: fewer are taken for a sign that the wrong folder was named.
    """
    try:
        pattern = re.compile(signer_pattern or "")
    except re.error as error:
        raise InputError(f"--signer-pattern is not a regular expression: {error}") from None
    clips = [path for path in find_clips(root) if path != root]
    if not clips:
        raise InputError(
            f"{root}: expected a folder for each gloss, or clips that are named after their glosses"
        )
    loose = [path for path in clips if path.parent == root and path.is_file()]
    if 0 < len(loose) < len(clips):
        raise InputError(
            f"{root} has clips both in folders and beside them, such as {loose[0].name}; move each "
            "into its gloss's folder, or all of them out"
        )
    if not loose:
        _check_layout(root, [path.relative_to(root).parts for path in clips])
    rows = []
    for path in clips:
        name = normalise(path.relative_to(root).as_posix())
        match = pattern.search(name)
        if not match:
            raise InputError(f"{path}: --signer-pattern finds no signer in {name!r}")
        signer = match[min(pattern.groups, 1)] or ""
        gloss = (
            _named_gloss(path, match.span(min(pattern.groups, 1))) if loose else name.split("/")[0]
        )
        glosses = split_glosses(as_gloss(gloss))
        rows.append(Row(name, Clip(path), glosses, signer))
    if len({row.glosses for row in rows}) < least_glosses:
        raise InputError(
            f"{root}: all clips would get the gloss {' '.join(rows[0].glosses)!r}; name the folder "
            "that holds a folder for each gloss"
        )
    return rows


def _check_layout(root: Path, clips: list[tuple[str, ...]]) -> None:
    """Refuses folders that are splits or whole corpora, which would be taken for glosses."""
    depths = {parts[0]: len(parts) for parts in clips}
    for name, count in Counter(parts[0] for parts in clips).items():
        container = name.lower() in _CONTAINERS and 4 * count > len(clips) > 20
        if container or (root / name / "train.csv").exists():
            raise InputError(
                f"{root}: {name!r} looks like a whole corpus, not a gloss; name the folder that "
                "holds a folder for each gloss"
            )
    only_splits = len(depths) > 1 and all(name.lower() in _SPLIT_NAMES for name in depths)
    usual_depth = max(2, min(depths.values()))
    for parts in clips:
        # TRAIN and TEST may be signs, but then their clips lie no deeper than the others'.
        deeper = len(parts) > usual_depth
        split = next((name for name in parts[:-1] if name.lower() in _SPLIT_NAMES), None)
        if split and (only_splits or deeper or split != parts[0]):
            raise InputError(
                f"{root}: {split!r} looks like a split, not a gloss; name the folder that holds "
                "only the splits, or one that holds a folder for each gloss"
            )
        if deeper:
            raise InputError(
                f"{root}: the clips in {parts[0]!r} lie deeper than the others, so it may not be a "
                "gloss; name the folder that holds a folder for each gloss, all laid out alike"
            )


def _named_gloss(path: Path, signer: tuple[int, int]) -> str:
    """A file's name without its signer and the number of its take."""
    stem = normalise(path.stem)
    stem = (stem[: signer[0]] + stem[signer[1] :]).strip(" _-")
    if _CAMERA_NAME.match(stem):
        raise InputError(f"{path}: a camera gave this name; name the clip after its gloss")
    return _TAKE.sub("", stem).strip(" _-") or stem
