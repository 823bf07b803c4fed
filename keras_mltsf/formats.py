"""The version of each stored format, and the one place where older ones are brought up to date."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from keras_mltsf.errors import InputError
from keras_mltsf.files import read_text
from keras_mltsf.settings import load_settings

T = TypeVar("T")
Tree = dict[str, Any]
Format = Literal["model", "run", "build", "export", "identifier", "detector"]

VERSIONS: dict[Format, int] = {
    "model": 3, "run": 3, "build": 2, "export": 1, "identifier": 2, "detector": 1,
}  # fmt: skip

_UNTAGGED = {"fps": 25.0, "resize": 256, "size": 224, "aspect": 1.0, "mean": [], "scale": []}
# Where version 3 keeps each field of the once flat architecture.
_NESTED = {
    "encoder": "backbone weights backbone_widths downsample motion features",
    "fusion": "region_sizes selector similarity fuser positions convolutions pooling aggregation "
    "residual",
    "steps": "gloss_widths stride padding context_units",
}
_PRESET_OF = {
    "fcn": "tiny", "resnet18": "base", "mobilenetv2": "edge", "dense": "tracks",
    "landmarks": "landmarks",
}  # fmt: skip


def check_version(format: Format, version: int, source: object) -> None:
    if version > VERSIONS[format]:
        raise InputError(
            f"{source} has format version {version}, but this keras_mltsf reads up to "
            f"{VERSIONS[format]}; upgrade keras_mltsf"
        )


def upgraded(format: Format, tree: Tree, source: object) -> Tree:
    """A stored record as the present version would have written it."""
    check_version(format, tree["format_version"], source)
    for version in range(tree["format_version"], VERSIONS[format]):
        tree = _MIGRATIONS[format, version](tree) | {"format_version": version + 1}
    return tree


def read_record(path: Path, format: Format, kind: type[T]) -> T:
    """One of our own JSON files, checked against its format version and schema."""
    text = read_text(path)
    try:
        return msgspec.convert(upgraded(format, msgspec.json.decode(text), path), kind)
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or was not written by keras_mltsf: {error}") from None


def untagged(front_end: object) -> Tree:
    """A front end as version 1 stored it. Digests in runs of every version are made from this."""
    fields = msgspec.to_builtins(front_end)
    return {name: fields.get(name, default) for name, default in _UNTAGGED.items()}


def _model_2(tree: Tree) -> Tree:
    """A card's front end says its kind, and has only that kind's fields."""
    old = tree["card"]["preprocessing"]
    if old["mean"]:
        new = {"kind": "tracks"} | {key: old[key] for key in ("fps", "mean", "scale")}
    else:
        new = {"kind": "pixels"} | {key: old[key] for key in ("fps", "resize", "size", "aspect")}
    return tree | {"card": tree["card"] | {"preprocessing": new}}


def _nested(flat: Tree) -> Tree:
    """The sections `model` and `learning`."""
    rest = dict(flat)
    parts = {part: {n: rest.pop(n) for n in names.split()} for part, names in _NESTED.items()}
    return {"model": parts, "learning": rest}


def _model_3(tree: Tree) -> Tree:
    """A model has all its settings. Those that it did not store are its likeliest preset's."""
    flat = tree.pop("architecture")
    preset = _PRESET_OF[flat["backbone"]]
    if preset == "tiny" and flat["downsample"] == "pool":
        preset = "paper"
    settings = msgspec.to_builtins(load_settings(preset)) | _nested(flat)
    if "planned_epochs" in tree:
        settings["training"]["epochs"] = tree.pop("planned_epochs")
    added = {"epochs_done": 0, "frozen_backbone": False, "heads_only": False}
    return added | tree | {"settings": settings}


def _run_3(tree: Tree) -> Tree:
    return tree | {"settings": tree["settings"] | _nested(tree["settings"]["model"])}


def _build_2(tree: Tree) -> Tree:
    tree = _model_2(tree)
    graphs = {name: tree.pop(name) for name in ("frame_encoder", "sequence_step")}
    return tree | {"graphs": graphs, "files": {}, "constants": {}}


_MIGRATIONS: dict[tuple[Format, int], Callable[[Tree], Tree]] = {
    ("model", 1): _model_2,
    ("model", 2): _model_3,
    ("run", 1): dict,  # the new settings have defaults
    ("run", 2): _run_3,
    ("build", 1): _build_2,
    ("identifier", 1): lambda tree: tree | {"choices": tree["languages"]},
}
