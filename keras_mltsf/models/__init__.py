"""MLTSFNet, its backbones, and its adapter to the runtime."""

from keras_mltsf.models.loading import load_model
from keras_mltsf.models.network import MLTSFNet

__all__ = ["MLTSFNet", "load_model"]
