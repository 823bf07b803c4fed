"""Batches for `model.fit`, and the runner behind `mltsf train`."""

from keras_mltsf.training.batches import Batches
from keras_mltsf.training.runner import train

__all__ = ["Batches", "train"]
