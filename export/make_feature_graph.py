"""Converts the landmark features to the graph that `mltsf teach` ships, which needs no TensorFlow.

Run it after any change to keras_mltsf/layers/landmark_features.py; a test compares the two.
"""

import tempfile
from pathlib import Path

from keras_mltsf.exporting import tflite
from keras_mltsf.layers.landmark_features import describe
from keras_mltsf.teaching.examples import FEATURE_GRAPH
from keras_mltsf.tracking.layout import POINTS

with tempfile.TemporaryDirectory() as scratch:
    # One frame unless resized, which lets `teach` give it a whole clip at once.
    inputs = dict.fromkeys(("frame", "previous"), ((None, POINTS, 3), "float32"))
    tflite.save_function(lambda x: {"features": describe(**x)}, inputs, Path(scratch))
    FEATURE_GRAPH.write_bytes(tflite.convert(Path(scratch), "float32"))
print(f"{FEATURE_GRAPH}: {FEATURE_GRAPH.stat().st_size} bytes")
