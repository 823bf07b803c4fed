"""Making our classes known to `keras.saving.load_model`, without loading Keras for that."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

CLASSES = (
    "ContentAwareFeatureSelector", "ContentDependentMultiScaleAggregator", "Depthwise",
    "FCNBackbone", "FrameEncoder", "GlossEncoder", "GuardedAdam", "LandmarkEncoder",
    "LandmarkFeatures", "MLTSFBackbone", "MLTSFNet", "MaskedBatchNorm",
    "MultiScaleLocalTemporalSimilarityFusion", "Pointwise", "PositionAwareTemporalConvolver",
    "RecurrentContext", "SparseAttention", "Standardise", "TemporalConv", "TrackEncoder",
)  # fmt: skip


def register() -> None:
    """Now if Keras is loaded, and otherwise as soon as something else loads it."""
    if sys.modules.get("keras"):
        _add_stand_ins(sys.modules["keras"])
    else:
        sys.meta_path.insert(0, _AfterKeras())


class _StandIn:
    """Holds a class's place until a stored model needs it. The class then registers itself."""

    def __init__(self, name: str) -> None:
        self._name = name

    def from_config(self, config: dict[str, Any]) -> Any:
        importlib.import_module("keras_mltsf.models")
        saving = sys.modules["keras"].saving
        return saving.get_custom_objects()[self._name].from_config(config)


def _add_stand_ins(keras: ModuleType) -> None:
    for name in (f"keras_mltsf>{own}" for own in CLASSES):
        keras.saving.get_custom_objects().setdefault(name, _StandIn(name))


class _AfterKeras:
    """An import hook that leaves finding Keras to the others, and acts once it has loaded."""

    def __init__(self) -> None:
        self._asking = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "keras" or self._asking:
            return None
        self._asking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._asking = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _add_stand_ins(module)

            spec.loader.exec_module = execute_and_register
        return spec
