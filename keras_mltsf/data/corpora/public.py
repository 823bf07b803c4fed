"""PHOENIX-2014, PHOENIX-2014T and CSL-Daily, as they are distributed."""

from pathlib import Path

from keras_mltsf.data.corpora.splits import Splits
from keras_mltsf.data.manifest import Clip, Row, split_glosses
from keras_mltsf.data.table import read_table
from keras_mltsf.errors import InputError, refuse

RECIPES = Path(__file__).parent / "recipes"
SPLITS = ("train", "dev", "test")
_PHOENIX_FRAMES = "features/fullFrame-210x260px"


def phoenix2014(root: Path) -> Splits:
    return _phoenix(
        root, "phoenix-2014-multisigner", "{}.corpus.csv", ("id", "signer", "annotation")
    )


def phoenix2014t(root: Path) -> Splits:
    return _phoenix(
        root, "PHOENIX-2014-T", "PHOENIX-2014-T.{}.corpus.csv", ("name", "speaker", "orth")
    )


def csl_daily(root: Path) -> Splits:
    root = _find_root(root, "CSL-Daily", "sentence_label/video_map.txt")
    labels = dict(_columns(root / "sentence_label/video_map.txt", ("name", "gloss")))
    listed = dict(_columns(root / "sentence_label/split_1.txt", ("name", "split")))
    # The split lists a clip that has no annotation and omits another; published work swaps them.
    wrong, right = "S000005_P0004_T00", "S000007_P0003_T00"
    if wrong in listed and wrong not in labels:
        split = listed.pop(wrong)
        if right in labels:
            listed.setdefault(right, split)
    refuse(
        [
            f"{root}: {name} is in split_1.txt but not video_map.txt"
            for name in listed
            if name not in labels
        ]
    )
    splits: Splits = {split: [] for split in SPLITS}
    for name, split in listed.items():
        clip = Clip(root / "sentence/frames_512x512" / name, fps=30)
        signer = "".join(name.split("_")[1:2])
        splits.setdefault(split, []).append(Row(name, clip, split_glosses(labels[name]), signer))
    return splits


def _phoenix(root: Path, folder: str, annotations: str, columns: tuple[str, ...]) -> Splits:
    root = _find_root(root, folder, f"annotations/manual/{annotations.format('train')}")
    splits: Splits = {}
    for split in SPLITS:
        splits[split] = []
        table = root / "annotations/manual" / annotations.format(split)
        for name, signer, label in _columns(table, columns):
            # Both corpora's tables name a folder "1", which only the first one has.
            frames = root / _PHOENIX_FRAMES / split / name
            frames = frames / "1" if (frames / "1").is_dir() else frames
            splits[split].append(Row(name, Clip(frames, fps=25), split_glosses(label), signer))
    return splits


def _find_root(root: Path, folder: str, marker: str) -> Path:
    """The corpus's own folder: the one given, or the one that its archive unpacks to below it."""
    for candidate in (root, root / folder, *sorted(root.glob(f"*/{folder}"))):
        if (candidate / marker).is_file():
            return candidate
    raise InputError(f"{root}: found no {marker} here or in a folder {folder} below")


def _columns(path: Path, columns: tuple[str, ...]) -> list[list[str]]:
    table = read_table(path, columns, quoted=False)
    refuse(table.problems)
    return [[cells[column] for column in columns] for _, cells in table.rows]
