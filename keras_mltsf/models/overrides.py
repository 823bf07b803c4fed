"""Where the settings that are given for a new model take effect."""

from collections.abc import Mapping
from typing import Any

from keras_mltsf.errors import InputError, refuse
from keras_mltsf.settings import AutoSettings, Settings, differences, load_settings, overridden

BatchSettings = tuple[tuple[str, Any], ...]

_OF_BATCHES_AND_FIT = (
    "training.epochs", "training.seed", "training.batch_size", "training.pack_frames",
    "training.min_epoch_steps", "training.enough_examples",
)  # fmt: skip


def resolved(
    preset: str | Settings, overrides: Mapping[str, Any], has_front_end: bool
) -> tuple[Settings, BatchSettings]:
    """The settings, and those of them that the model hands on to `Batches`."""
    base = preset if isinstance(preset, Settings) else load_settings(preset)
    if isinstance(base, AutoSettings):
        raise InputError("`auto` picks by the clips; name a preset or give a Dataset's settings")
    settings = overridden(base, overrides)
    given, problems = differences(settings, base), []
    for key in given:
        if key.startswith("training.") and key not in _OF_BATCHES_AND_FIT:
            problems.append(f"the setting {key} is for `train`; give `compile` your own optimiser")
        elif key.startswith("input.") and has_front_end:
            problems.append(f"the setting {key} is fixed by the clips; give it to the Dataset")
    refuse(problems)
    own = (differences(settings) | given).items()
    return settings, tuple(
        (key, value)
        for key, value in own
        if key.startswith("augment.") or key in _OF_BATCHES_AND_FIT
    )
