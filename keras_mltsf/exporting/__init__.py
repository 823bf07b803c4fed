"""The SavedModel and the streaming TFLite builds, and their verification."""

from keras_mltsf.exporting.exporter import export

__all__ = ["export"]
