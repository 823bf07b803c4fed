"""Manifests, clips and vocabularies. Nothing here needs Keras."""

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.data.manifest import Clip, Row, read_manifest, write_manifest
from keras_mltsf.data.vocabulary import Vocabulary

__all__ = [
    "Clip",
    "Dataset",
    "Row",
    "Vocabulary",
    "read_manifest",
    "write_manifest",
]
