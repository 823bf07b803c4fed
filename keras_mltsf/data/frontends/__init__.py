"""The front ends: each kind of input that a model can take, in a file of its own."""

from collections.abc import Sequence
from typing import get_args

from keras_mltsf.data.frontends.base import FrontEnd
from keras_mltsf.data.frontends.landmarks import Landmarks
from keras_mltsf.data.frontends.pixels import Pixels
from keras_mltsf.data.frontends.tracks import Tracks
from keras_mltsf.data.manifest import Row
from keras_mltsf.settings import Settings

AnyFrontEnd = Pixels | Tracks | Landmarks

__all__ = ["AnyFrontEnd", "FrontEnd", "Landmarks", "Pixels", "Tracks", "survey"]


def survey(rows: Sequence[Row], settings: Settings) -> AnyFrontEnd:
    """The front end that the settings' backbone takes, fitted to the training clips."""
    kind = next(k for k in get_args(AnyFrontEnd) if settings.model.encoder.backbone in k.backbones)
    return kind.survey(rows, settings.input)
