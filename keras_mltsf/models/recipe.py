"""A model owns its settings. This is how those that are given elsewhere reach it."""

from collections.abc import Mapping
from typing import Any

from keras_mltsf.errors import InputError, refuse
from keras_mltsf.settings import (
    AutoSettings,
    Settings,
    Training,
    changed,
    differences,
    load_settings,
    name_of,
    overridden,
)

_OF_THE_OPTIMISER = ("learning_rate", "schedule", "weight_decay", "clip_norm")
_NOT_OF_A_MODEL = {
    "training.memory_gib": "give it to the Dataset",
    "training.tensorboard": "give `fit` the TensorBoard callback",
}


def for_new_model(
    preset: str | Settings, overrides: Mapping[str, Any], has_front_end: bool
) -> Settings:
    base = preset if isinstance(preset, Settings) else load_settings(preset)
    if isinstance(base, AutoSettings):
        raise InputError("`auto` picks by the clips; name a preset or give a Dataset's settings")
    settings, problems = overridden(base, overrides), []
    for key in differences(settings, base):
        if key in _NOT_OF_A_MODEL:
            problems.append(f"the setting {key} has no effect on a model; {_NOT_OF_A_MODEL[key]}")
        elif key.startswith("input.") and has_front_end:
            problems.append(f"the setting {key} is fixed by the clips; give it to the Dataset")
    refuse(problems)
    return settings


def with_those_of_a_dataset(own: Settings, datasets: Settings, is_new: bool) -> Settings:
    """Takes over the changes to augmentation and training that a dataset was made with.

    They replace what a trained model remembers, but must agree with what a new one was given.
    """
    sections, changes = ("augment.", "training."), differences(own)
    given = {k: v for k, v in differences(datasets).items() if k.startswith(sections)}
    refuse([
        f"the setting {key} is {value} for the dataset, but {changes[key]} for the model"
        for key, value in given.items() if is_new and changes.get(key, value) != value
    ])  # fmt: skip
    return changed(own, given)


def same_optimiser(one: Training, other: Training) -> bool:
    return all(getattr(one, name) == getattr(other, name) for name in _OF_THE_OPTIMISER)


def refuse_for_another_optimiser(settings: Settings) -> None:
    refuse([
        f"the setting {key} has no effect on your own optimiser; call `compile` without one"
        for key in differences(settings) if name_of(key) in _OF_THE_OPTIMISER
    ])  # fmt: skip
