"""Every setting of a run, and how presets, recipe files and overrides combine into them.

The defaults here are mLTSF-Net as printed. The files in `presets/` say how each preset differs.
"""

import contextlib
import difflib
import functools
import math
import operator
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from keras_mltsf.errors import InputError, refuse
from keras_mltsf.files import StrPath, read_text
from keras_mltsf.setting_rules import why_unused

PRESET_FOLDER = Path(__file__).parent / "presets"
PRESETS = tuple(sorted(path.stem for path in PRESET_FOLDER.glob("*.toml")))
AUTO = "auto"
"""The default. It stands for whichever preset suits the clips."""
MAX_BEAM = 1000

Count = Annotated[int, Meta(ge=1)]
Width = Annotated[int, Meta(ge=1, le=8192)]
Pixels = Annotated[int, Meta(ge=8, le=1024)]
Natural = Annotated[int, Meta(ge=0)]
Weight = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Jitter = Annotated[float, Meta(ge=0, le=0.9)]
ProtocolName = Literal["plain", "phoenix2014", "phoenix2014t"]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings."""


class Input(Section, frozen=True):
    """What a front end is fitted from."""

    fps: Annotated[float, Meta(ge=1, le=240)] = 25.0
    resize: Pixels = 256
    size: Pixels = 224
    enlarge: bool = True
    frame_signer: bool = False

    def __post_init__(self) -> None:
        if self.size > self.resize:
            raise ValueError(f"size ({self.size}) cannot exceed resize ({self.resize})")


class Encoder(Section, frozen=True):
    """From a frame to its features."""

    backbone: Literal["fcn", "resnet18", "mobilenetv2", "mobilenetv4", "dense", "landmarks"] = "fcn"
    weights: str = ""
    backbone_widths: Annotated[tuple[Width, ...], Meta(min_length=1)] = (
        32, 32, 64, 64, 128, 128, 256, 256, 512, 512,
    )  # fmt: skip
    downsample: Literal["pool", "stride"] = "pool"
    motion: bool = False
    features: Natural = 0


class Fusion(Section, frozen=True):
    """The arguments of `MLTSF`."""

    region_sizes: tuple[Annotated[int, Meta(ge=1, le=64)], ...] = (16, 12, 8)
    selector: Literal["content", "centre", "global"] = "content"
    similarity: Literal["dot", "cosine"] = "dot"
    fuser: Literal["convolution", "attention"] = "convolution"
    positions: bool = True
    convolutions: bool = True
    pooling: Literal["max", "mean"] = "max"
    aggregation: Literal["dynamic", "average"] = "dynamic"
    residual: bool = False


class Steps(Section, frozen=True):
    """From the frames' features to step embeddings."""

    gloss_widths: tuple[Width, Width, Width] = (512, 512, 1024)
    stride: Literal[1, 2, 4] = 4
    padding: Literal["zeros", "edge"] = "zeros"
    context_units: Natural = 0


class Architecture(Section, frozen=True):
    """All that gives a backbone's weights their meaning."""

    encoder: Encoder = Encoder()
    fusion: Fusion = Fusion()
    steps: Steps = Steps()


class Learning(Section, frozen=True):
    """The losses, the curriculum and the regularisers. Recognition depends on none of them."""

    auxiliary_weight: Weight = 0.0
    enhancement_weight: Weight = 0.0
    enhancement_start: Share = 0.25
    prior_weight: Share = 0.0
    prior_end: Share = 0.15
    context_start: Share = 0.25
    mirror_pairs: bool = False
    dropout: Jitter = 0.0
    l2: Weight = 0.0
    gradient_share: Annotated[float, Meta(gt=0, le=1)] = 1.0


class Augmentation(Section, frozen=True):
    """Random changes to training clips."""

    repeat_and_drop: Jitter = 0.0
    speed: Jitter = 0.0
    stall: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    hold: Share = 0.0
    doubles: Jitter = 0.0
    flip: bool = False
    zoom: Jitter = 0.0
    colour: Jitter = 0.0
    noise: Weight = 0.0


class Training(Section, frozen=True):
    """Batches and the optimiser."""

    epochs: Count = 60
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    batch_size: Count = 2
    pack_frames: Natural = 0
    min_epoch_steps: Count = 1
    enough_examples: Natural = 0
    learning_rate: Annotated[float, Meta(gt=0)] = 1e-4
    schedule: Literal["halving", "cosine"] = "halving"
    weight_decay: Weight = 0.0
    clip_norm: Annotated[float, Meta(gt=0)] = 5.0
    memory_gib: Weight = 2.0
    tensorboard: bool = False


class Decoding(Section, frozen=True):
    """The search, and the rules of scoring."""

    protocol: ProtocolName = "plain"
    merge_repeats: bool = False
    beam: Annotated[int, Meta(ge=1, le=MAX_BEAM)] = 1
    language_model: bool = True
    lm_order: Annotated[int, Meta(ge=1, le=6)] = 3
    lm_weight: Weight = 0.5
    gloss_bonus: float = 0.0
    entry_penalty: Weight | None = None
    templates: bool = False
    tune: bool = True


class Settings(Section, frozen=True):
    """A whole recipe, as `load_settings` gives it. No two settings share a name."""

    preset: str
    input: Input = Input()
    model: Architecture = Architecture()
    learning: Learning = Learning()
    augment: Augmentation = Augmentation()
    training: Training = Training()
    decoding: Decoding = Decoding()


class AutoSettings(Settings, frozen=True):
    """Changes that wait for a preset to be picked. Until then they are checked on the defaults."""

    changes: dict[str, Any] = {}

    def as_preset(self, preset: str) -> Settings:
        return overridden(load_settings(preset), self.changes)


def flatten(tree: Mapping[str, Any]) -> dict[str, Any]:
    """`{"input": {"fps": 15}}` as `{"input.fps": 15}`, to any depth."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat


_KEYS = [key for key in flatten(msgspec.to_builtins(Settings(""))) if key != "preset"]


def name_of(key: str) -> str:
    """A setting's name without its sections."""
    return key.rpartition(".")[2]


def _spellings(key: str) -> set[str]:
    """Whatever acts inside the model can also be written `model.NAME`."""
    section = key.partition(".")[0].replace("learning", "model")
    return {key, name_of(key), f"{section}.{name_of(key)}"}


_FULL_KEYS = {spelling: key for key in _KEYS for spelling in sorted(_spellings(key))}


def load_settings(
    preset: str | None = None, config: StrPath | None = None, **overrides: Any
) -> Settings:
    """A preset, changed by a TOML recipe file, changed by overrides.

    A key is `section.name` or just `name`, as in `load_settings("tiny", epochs=5)`.
    """
    recipe = _read_toml(config) if config else {}
    recipe_preset = recipe.pop("preset", AUTO)
    preset = preset or recipe_preset
    if preset == AUTO:
        return changed(AutoSettings(AUTO), recipe | overrides)
    if preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)} or {AUTO}")
    settings = changed(Settings(preset), _read_toml(PRESET_FOLDER / f"{preset}.toml"))
    return overridden(settings, recipe | overrides)


def overridden(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """As `changed`, for what a user gives: a change that would have no effect is refused."""
    given = {_full_key(key): value for key, value in changes.items()}
    result = changed(settings, given)
    values = {name_of(key): value for key, value in as_flat(result).items()}
    reasons = {key: why_unused(name_of(key), values) for key in differences(result, settings)}
    refuse([f"the setting {key} has no effect {why}" for key, why in reasons.items() if why])
    if given.keys() & {"decoding.lm_weight", "decoding.gloss_bonus"}:  # tuning would replace them
        return changed(result, {"tune": given.get("decoding.tune", False)})
    return result


def as_flat(settings: Settings) -> dict[str, Any]:
    return flatten(msgspec.to_builtins(settings))


def differences(settings: Settings, other: Settings | None = None) -> dict[str, Any]:
    """The values in which settings differ from others, by default from their preset."""
    own, base = as_flat(settings), as_flat(other or load_settings(settings.preset))
    return {key: own[key] for key in _KEYS if own[key] != base[key]}


def changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A checked copy of the settings with some values replaced."""
    tree = msgspec.to_builtins(settings)
    for key, value in changes.items():
        *sections, name = _full_key(key).split(".")
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"bad setting: {key} must be finite, not {value}")
        functools.reduce(operator.getitem, sections, tree)[name] = value
    if isinstance(settings, AutoSettings):
        tree["changes"] = settings.changes | {_full_key(key): v for key, v in changes.items()}
        if "input.size" not in tree["changes"]:  # the preset to come may have a smaller one
            tree["input"]["size"] = min(tree["input"]["size"], tree["input"]["resize"])
    try:
        return msgspec.convert(tree, type(settings))
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {str(error).replace('$.', '')}") from None


def parse_override(text: str) -> tuple[str, Any]:
    """Splits `KEY=VALUE`. The value is TOML, or else plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, not {text!r}")
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    return key.strip(), value.strip()


def _full_key(key: str) -> str:
    if key not in _FULL_KEYS:
        close = difflib.get_close_matches(key, _FULL_KEYS, n=1)
        hint = f"; did you mean {_FULL_KEYS[close[0]]}?" if close else ""
        raise InputError(f"unknown setting {key!r}{hint}")
    return _FULL_KEYS[key]


def _read_toml(path: StrPath) -> dict[str, Any]:
    try:
        return flatten(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from None
