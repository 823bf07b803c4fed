"""Batches for `model.fit`, and the runner behind `mltsf train`."""

from keras_mltsf.training.batches import Batches
from keras_mltsf.training.runner import train
from keras_mltsf.training.templates import add_templates

__all__ = ["Batches", "add_templates", "train"]
