"""MLTSFNet, its backbone and recipe, and its adapter to the runtime."""

from keras_mltsf.models.backbone import MLTSFBackbone
from keras_mltsf.models.loading import load_model
from keras_mltsf.models.network import MLTSFNet

__all__ = ["MLTSFBackbone", "MLTSFNet", "load_model"]
