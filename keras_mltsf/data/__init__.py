"""Manifests, clips and vocabularies. Nothing here needs Keras."""

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.data.manifest import Clip, Row, read_manifest, write_manifest
from keras_mltsf.data.preprocessing import Preprocessing
from keras_mltsf.data.vocabulary import Vocabulary

__all__ = [
    "Clip",
    "Dataset",
    "Preprocessing",
    "Row",
    "Vocabulary",
    "read_manifest",
    "write_manifest",
]
