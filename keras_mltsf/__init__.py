"""Sign-language video to glosses with mLTSF-Net.

Names load on first use, so that recognising with an exported build never imports TensorFlow.
"""

from importlib import import_module
from typing import Any

from keras_mltsf import registration

__version__ = "0.1.0"

_HOMES = {
    "Batches": "training",
    "Dataset": "data",
    "InputError": "errors",
    "MLTSFBackbone": "models",
    "MLTSFNet": "models",
    "Recognizer": "api",
    "export": "exporting",
    "load_model": "models",
    "load_settings": "settings",
    "teach": "teaching",
    "train": "training",
}
__all__ = list(_HOMES)

registration.register()


def __getattr__(name: str) -> Any:
    if name == "layers":
        return import_module(f"{__name__}.layers")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
