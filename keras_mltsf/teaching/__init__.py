"""A recogniser from example clips, with no training. Nothing here needs Keras."""

from keras_mltsf.teaching.teacher import Lesson, teach

__all__ = ["Lesson", "teach"]
