"""mLTSF-Net as a Keras model: a backbone with a CTC head, a loss and a recipe."""

from collections.abc import Iterable
from typing import Any, Self

import keras
import msgspec
import numpy as np
from keras import ops

from keras_mltsf import layers
from keras_mltsf.data.dataset import DatasetVocabulary
from keras_mltsf.data.frontends import AnyFrontEnd, survey
from keras_mltsf.data.vocabulary import Vocabulary
from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.errors import InputError
from keras_mltsf.formats import VERSIONS, upgraded
from keras_mltsf.layers.common import Tensor, serializable
from keras_mltsf.layers.landmark_features import describe
from keras_mltsf.layers.streaming import State
from keras_mltsf.models import recipe
from keras_mltsf.models.backbone import Levels, MLTSFBackbone
from keras_mltsf.models.curriculum import WAITING
from keras_mltsf.models.mirror_pairs import MOST_GLOSSES, MirrorPairs
from keras_mltsf.models.pretrained import load_timm_weights
from keras_mltsf.models.task import Task
from keras_mltsf.runtime.stream import preceding
from keras_mltsf.settings import Settings


@serializable
class MLTSFNet(Task):
    """Reads glosses from clips: an `MLTSFBackbone` and a CTC classifier.

    Takes frames (batch, time, size, size, 3) from 0 to 255, or tracks (batch, time, features),
    alone or as {"frames", "lengths"}. Returns {"log_probs": (batch, steps, classes), "lengths":
    (batch,)}, where class 0 is the blank. Labels are (batch, glosses), padded with 0. The loss and
    the optimiser are built in. Make one with `from_preset`.

    Attributes:
        settings: its recipe, which batches, the loss, the curriculum and the optimiser all follow.
        card: the vocabulary, preprocessing and decoder, which recognition needs.
        stages: how far `Curriculum` has brought the label prior and Gloss Feature Enhancement.
        epochs_done: the curriculum's clock.

    Example:
        >>> model = MLTSFNet.from_preset("tiny", ["HELLO", "THANKS"])
        >>> model(np.zeros((1, 20, 36, 36, 3), "uint8"))["log_probs"].shape == (1, 5, 3)
        True
    """

    def __init__(
        self,
        settings: Settings,
        card: ModelCard,
        backbone: keras.layers.Layer | None = None,
        epochs_done: int = 0,
        frozen_backbone: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.settings, self.card, self.epochs_done = settings, card, epochs_done
        self.backbone = MLTSFBackbone(
            settings, card.preprocessing, backbone, frozen_backbone, name="backbone"
        )
        learning, (_, first_width, width) = settings.learning, settings.model.steps.gloss_widths
        self.classifier = self._head("classifier", width)
        self.auxiliary = self.enhancement = self.mirror_pairs = None
        if learning.auxiliary_weight:
            self.auxiliary = self._head("auxiliary", width)
        if learning.enhancement_weight:
            self.enhancement = self._head("enhancement", first_width)
        if learning.mirror_pairs and len(card.vocabulary) <= MOST_GLOSSES:
            self.mirror_pairs = MirrorPairs(name="mirror_pairs", dtype="float32")
            self.mirror_pairs.build((None, None, len(card.vocabulary) + 1))
        self.stages = self.add_weight(
            shape=(2,), initializer="zeros", trainable=False, autocast=False, name="stages"
        )
        self.build((None, None, *card.preprocessing.frame_shape))

    @classmethod
    def from_preset(
        cls,
        preset: str | Settings,
        vocabulary: Iterable[str],
        preprocessing: AnyFrontEnd | None = None,
        backbone: keras.layers.Layer | None = None,
        **overrides: Any,
    ) -> Self:
        """A new model, with ImageNet weights if the preset names any.

        Args:
            preprocessing: by default that of the `Dataset` the vocabulary came from, or else the
                preset's own, for square video.
            backbone: any Keras image model, from pixels (0 to 255) to a vector or feature map. It
                sees motion only if it takes four channels.
            overrides: settings, as in `load_settings`.
        """
        if preprocessing is None and isinstance(vocabulary, DatasetVocabulary):
            preprocessing = vocabulary.preprocessing
        if isinstance(backbone, MLTSFBackbone):
            raise InputError("`backbone` takes an image model; fine-tune with `train(init=...)`")
        if backbone is not None:
            channels = backbone.input_shape[-1] if hasattr(backbone, "input_shape") else 3
            overrides = {"motion": channels == 4, "weights": ""} | overrides
        settings = recipe.for_new_model(preset, overrides, preprocessing is not None)
        card = ModelCard(
            Vocabulary(vocabulary).glosses,
            preprocessing or survey([], settings),
            settings.model.steps.stride,
            settings.decoding,
        )
        model = cls(settings, card, backbone)
        if weights := settings.model.encoder.weights:
            load_timm_weights(model.frame_encoder.backbone, weights)
        return model

    def __dir__(self) -> list[str]:
        """Keras files weights under the first attribute that leads to them. In every format
        version those are the next four, so `backbone` must not come before them."""
        return [name for name in super().__dir__() if name != "backbone"]

    @property
    def frame_encoder(self) -> layers.FrameEncoder:
        return self.backbone.frame_encoder

    @property
    def fusion(self) -> layers.MLTSF | None:
        return self.backbone.fusion

    @property
    def gloss_encoder(self) -> layers.GlossEncoder:
        return self.backbone.gloss_encoder

    @property
    def context(self) -> layers.RecurrentContext | None:
        return self.backbone.context

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.card.vocabulary)

    @property
    def is_new(self) -> bool:
        """Whether no epoch has been spent on these weights."""
        return bool(self.stages.numpy()[0] == WAITING)

    def _head(self, name: str, width: int) -> keras.layers.Dense:
        head = keras.layers.Dense(len(self.card.vocabulary) + 1, name=name)
        head.build((None, None, width))
        return head

    def build(self, input_shape: Any) -> None:
        """The card fixes all shapes, so the constructor has made every weight."""

    def call(
        self, inputs: Any, mask: Tensor | None = None, training: bool = False
    ) -> dict[str, Tensor]:
        outputs = self._read(self.backbone.levels(inputs, mask, training), training)
        if training and self.mirror_pairs is not None:
            mirrored = ops.zeros_like(outputs["lengths"])
            if isinstance(inputs, dict):
                mirrored = inputs.get("mirrored", mirrored)
            for head in sorted(outputs.keys() - {"lengths"}):
                outputs[head] = self.mirror_pairs(outputs[head], mirrored)
        return outputs

    def sequence(self, x: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """Everything after the frame encoder."""
        return self._read(self.backbone.sequence(x, mask), training=False)

    def _read(self, levels: Levels, training: bool) -> dict[str, Tensor]:
        """The classifier's output, and in training the further heads' too."""
        outputs = {"lengths": ops.sum(ops.cast(levels.mask, "int32"), 1)}
        if training and self.auxiliary is not None:
            outputs["auxiliary"] = _log_probs(self.auxiliary(levels.second))
        if training and self.enhancement is not None:
            outputs["enhancement"] = _log_probs(self.enhancement(levels.first))
        return outputs | {"log_probs": _log_probs(self.classifier(levels.embeddings))}

    @property
    def needs_previous(self) -> bool:
        return self.frame_encoder.motion or self.card.templates is not None

    def stream_features(self, frame: Tensor, previous: Tensor | None = None) -> Tensor:
        """The frame encoder's output, followed by the features that any templates compare."""
        encoder = self.frame_encoder
        features = encoder.encode(frame, previous if encoder.motion else None)
        if self.card.templates is None:
            return features
        return ops.concatenate([ops.cast(features, "float32"), describe(frame, previous)], -1)

    def search_scores(self, frames: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        """What the card decodes for a clip: its log-probabilities, joined with any templates."""
        if self.card.templates is None:
            return log_probs
        pair = map(ops.convert_to_tensor, (frames, preceding(frames)))
        return self.card.scores(ops.convert_to_numpy(describe(*pair)), log_probs)

    def stream_step(self, features: Tensor, valid: Tensor, state: State) -> tuple[Tensor, State]:
        """`sequence` for the next frames of a stream; see `StreamChain`. `valid` is 0 or 1."""
        features = ops.cast(features, self.compute_dtype)
        x, _, state = self.backbone.stream_chain().step(features, valid > 0.5, state)
        return _log_probs(self.classifier(x)), state

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "format_version": VERSIONS["model"],
            "settings": msgspec.to_builtins(self.settings),
            "card": msgspec.to_builtins(self.card),
            "backbone": keras.saving.serialize_keras_object(self.backbone.own_image_model()),
            "epochs_done": self.epochs_done,
            "frozen_backbone": not self.frame_encoder.backbone.trainable,
            "heads_only": not self.backbone.trainable,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = upgraded("model", keras.saving.deserialize_keras_object(config), "the model")
        model = cls(
            msgspec.convert(config["settings"], Settings),
            msgspec.convert(config["card"], ModelCard),
            **{key: config[key] for key in ("name", "backbone", "epochs_done", "frozen_backbone")},
        )
        if config["heads_only"]:
            model.backbone.trainable = False
        return model


def _log_probs(logits: Tensor) -> Tensor:
    return ops.log_softmax(ops.cast(logits, "float32"))
