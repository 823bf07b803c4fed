"""mLTSF-Net as a Keras model."""

from collections.abc import Iterable
from typing import Any

import keras
import msgspec
import numpy as np
from keras import ops

from keras_mltsf import layers
from keras_mltsf.allocator import keep_freed_memory
from keras_mltsf.data.frontends import AnyFrontEnd, survey
from keras_mltsf.data.vocabulary import Vocabulary
from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.formats import VERSIONS, upgraded
from keras_mltsf.layers.common import Tensor, serializable, validity
from keras_mltsf.layers.landmark_features import describe
from keras_mltsf.layers.streaming import State, strided
from keras_mltsf.losses import Clips, ctc_loss, enhancement_loss, stepwise_loss
from keras_mltsf.models.backbones import frame_encoder
from keras_mltsf.models.curriculum import RUNNING, Curriculum
from keras_mltsf.models.evaluation import as_list, check_labels, evaluate_batches, labelled
from keras_mltsf.models.mirror_pairs import MOST_GLOSSES, MirrorPairs
from keras_mltsf.models.overrides import BatchSettings, resolved
from keras_mltsf.models.pretrained import load_timm_weights
from keras_mltsf.runtime.stream import preceding
from keras_mltsf.settings import (
    Architecture,
    Settings,
    Training,
)

_FUSION_OPTIONS = (
    "region_sizes", "residual", "selector", "similarity", "fuser", "positions", "convolutions",
    "pooling", "aggregation",
)  # fmt: skip


@serializable
class MLTSFNet(keras.Model):
    """Frame encoder, fusion, gloss encoder, recurrent context and a CTC classifier.

    Takes frames (batch, time, size, size, 3) from 0 to 255, or tracks (batch, time, features),
    alone or as {"frames", "lengths"}. Returns {"log_probs": (batch, steps, classes), "lengths":
    (batch,)}, where class 0 is the blank. Labels are (batch, glosses), padded with 0. The loss is
    built in. Make one with `from_preset`.

    Attributes:
        card: the vocabulary, preprocessing and decoder settings, which are saved with the model.
        stages: how far `Curriculum` has brought the label prior and Gloss Feature Enhancement.
        planned_epochs, epochs_done: the length of the curriculum, and its clock.
    """

    def __init__(
        self,
        architecture: Architecture,
        card: ModelCard,
        backbone: keras.layers.Layer | None = None,
        planned_epochs: int = Training().epochs,
        epochs_done: int = 0,
        frozen_backbone: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.architecture, self.card = architecture, card
        self.planned_epochs, self.epochs_done = planned_epochs, epochs_done
        self.batch_settings: BatchSettings = ()
        self._own_backbone = backbone is not None
        self.frame_encoder = frame_encoder(architecture, card.preprocessing, backbone)
        options = {key: getattr(architecture, key) for key in _FUSION_OPTIONS}
        self.fusion = layers.MLTSF(**options, name="fusion") if architecture.region_sizes else None
        self.gloss_encoder = layers.GlossEncoder(
            architecture.gloss_widths, architecture.stride, architecture.padding, name="gloss"
        )
        units = architecture.context_units
        self.context = layers.RecurrentContext(units, name="context") if units else None
        self.dropout = keras.layers.Dropout(architecture.dropout)
        self.classifier = self._head("classifier")
        self.auxiliary = self._head("auxiliary") if architecture.auxiliary_weight else None
        self.enhancement = self._head("enhancement") if architecture.enhancement_weight else None
        self.mirror_pairs = None
        if architecture.mirror_pairs and len(card.vocabulary) <= MOST_GLOSSES:
            self.mirror_pairs = MirrorPairs(name="mirror_pairs", dtype="float32")
        self.build((None, None, *card.preprocessing.frame_shape))
        if frozen_backbone or not self.frame_encoder.backbone.trainable:
            # Only a change of this flag reaches the weights; the constructor's argument does not.
            self.frame_encoder.backbone.trainable = True
            self.frame_encoder.backbone.trainable = False

    @classmethod
    def from_preset(
        cls,
        preset: str | Settings,
        vocabulary: Iterable[str],
        preprocessing: AnyFrontEnd | None = None,
        backbone: keras.layers.Layer | None = None,
        **overrides: Any,
    ) -> "MLTSFNet":
        """A new model, with ImageNet weights if the preset names any.

        Args:
            preprocessing: by default that of the `Dataset` the vocabulary came from, or else the
                preset's own, for square video.
            backbone: any Keras image model, from pixels (0 to 255) to a vector or feature map. It
                sees motion only if it takes four channels.
            overrides: settings, as in `load_settings`. Those of augmentation and batches go on to
                `Batches`, and `epochs` sets the length of the curriculum.
        """
        preprocessing = preprocessing or getattr(vocabulary, "preprocessing", None)
        if backbone is not None:
            channels = backbone.input_shape[-1] if hasattr(backbone, "input_shape") else 3
            overrides = {"motion": channels == 4, "weights": ""} | overrides
        settings, batch_settings = resolved(preset, overrides, preprocessing is not None)
        preprocessing = preprocessing or survey([], settings)
        glosses = Vocabulary(vocabulary).glosses
        card = ModelCard(glosses, preprocessing, settings.model.stride, settings.decoding)
        model = cls(settings.model, card, backbone, settings.training.epochs)
        model.batch_settings = batch_settings
        if settings.model.weights:
            load_timm_weights(model.frame_encoder.backbone, settings.model.weights)
        return model

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.card.vocabulary)

    def _head(self, name: str) -> keras.layers.Dense:
        return keras.layers.Dense(len(self.card.vocabulary) + 1, name=name)

    def build(self, input_shape: Any) -> None:
        if self.classifier.built:
            return
        try:
            self.frame_encoder.build(input_shape)
        except ValueError as error:
            raise InputError(f"the backbone does not fit the frames: {error}") from None
        features = (None, None, self.frame_encoder.width)
        first, second = ((None, None, width) for width in self.architecture.gloss_widths[1:])
        for layer, shape in (
            (self.fusion, features),
            (self.gloss_encoder, features),
            (self.context, second),
            (self.dropout, second),
            (self.classifier, second),
            (self.auxiliary, second),
            (self.enhancement, first),
            (self.mirror_pairs, (None, None, len(self.card.vocabulary) + 1)),
        ):
            if layer is not None:
                layer.build(shape)
        self.stages = self.add_weight(
            shape=(2,), initializer="zeros", trainable=False, autocast=False, name="stages"
        )
        if self.context is not None:
            self.context.strength.assign(0.0)

    def call(
        self, inputs: Any, mask: Tensor | None = None, training: bool = False
    ) -> dict[str, Tensor]:
        frames = inputs
        if isinstance(inputs, dict):
            frames, lengths = inputs["frames"], ops.cast(inputs["lengths"], "int32")
            mask = ops.arange(ops.shape(frames)[1], dtype="int32") < ops.reshape(lengths, (-1, 1))
        expected = self.card.preprocessing.frame_shape
        if tuple(frames.shape[2:]) != expected:
            raise InputError(f"the model takes frames of shape {expected}, not {frames.shape[2:]}")
        features = self.frame_encoder(frames, mask=mask, training=training)
        outputs = self.sequence(features, validity(features, mask), training)
        if training and self.mirror_pairs is not None:
            mirrored = ops.zeros_like(outputs["lengths"])
            if isinstance(inputs, dict):
                mirrored = inputs.get("mirrored", mirrored)
            for head in sorted(outputs.keys() - {"lengths"}):
                outputs[head] = self.mirror_pairs(outputs[head], mirrored)
        return outputs

    def sequence(self, x: Tensor, mask: Tensor, training: bool = False) -> dict[str, Tensor]:
        """Everything after the frame encoder. In training, the further heads' outputs too."""
        if self.fusion is not None:
            x = self.fusion(x, mask=mask)
        first_level, x = self.gloss_encoder.levels(x, mask, training)
        mask = strided(mask, self.card.stride)
        x = self.dropout(x, training=training)
        outputs = {"lengths": ops.sum(ops.cast(mask, "int32"), 1)}
        if training and self.auxiliary is not None:
            outputs["auxiliary"] = _log_probs(self.auxiliary(x))
        if training and self.enhancement is not None:
            outputs["enhancement"] = _log_probs(self.enhancement(first_level))
        if self.context is not None:
            x = self.context(x, mask=mask)
        return outputs | {"log_probs": _log_probs(self.classifier(x))}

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

    def stream_chain(self) -> layers.StreamChain:
        """The temporal layers as a stream. Raises `InputError` if they need the whole clip."""
        stages = [self.fusion, *self.gloss_encoder.blocks, self.context]
        try:
            return layers.StreamChain([stage for stage in stages if stage is not None])
        except ValueError as error:
            raise InputError(f"this model's {error}") from None

    def stream_step(self, features: Tensor, valid: Tensor, state: State) -> tuple[Tensor, State]:
        """`sequence` for the next frames of a stream; see `StreamChain`. `valid` is 0 or 1."""
        features = ops.cast(features, self.compute_dtype)
        x, _, state = self.stream_chain().step(features, valid > 0.5, state)
        return _log_probs(self.classifier(x)), state

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        if sample_weight is not None:
            raise InputError("MLTSFNet takes no sample or class weights; repeat the clips instead")
        settings, loss = self.architecture, 0.0
        heads = [y_pred[name] for name in ("log_probs", "auxiliary") if name in y_pred]
        weights = (1.0, settings.auxiliary_weight)
        if isinstance(y, dict) and "steps" in y:
            loss += sum(
                w * stepwise_loss(y["steps"], h) for w, h in zip(weights, heads, strict=False)
            )
        if not isinstance(y, dict) or "labels" in y:
            loss += self._sentence_loss(y, y_pred, heads, training)
        if training and settings.l2:  # equation 15; halved, so that the gradient is l2 * weight
            kernels = (w for w in self.trainable_weights if len(w.shape) > 1)
            loss += settings.l2 / 2 * sum(ops.sum(ops.square(w)) for w in kernels)
        loss = ops.reshape(sum(self.losses, loss), (1,))
        return _ShareOfReplica(name="loss", dtype="float32")(loss, loss)

    def _sentence_loss(self, y: Any, y_pred: Any, heads: list[Tensor], training: bool) -> Tensor:
        settings, log_probs = self.architecture, y_pred["log_probs"]
        clips = Clips.from_targets(y, log_probs, y_pred["lengths"])
        prior_stage, enhancement_stage = ops.unstack(ops.convert_to_tensor(self.stages))
        prior_weight = None
        if training and settings.prior_weight:
            prior_weight = ops.where(ops.equal(prior_stage, RUNNING), settings.prior_weight, 0.0)
        loss, *auxiliary = ctc_loss(clips, heads, prior_weight)
        if auxiliary:
            loss += settings.auxiliary_weight * auxiliary[0]
        if "enhancement" in y_pred:
            weight = ops.where(
                ops.equal(enhancement_stage, RUNNING), settings.enhancement_weight, 0.0
            )
            loss += weight * enhancement_loss(clips, log_probs, y_pred["enhancement"])
        known = ops.logical_and(clips.labels >= 0, clips.labels <= len(self.card.vocabulary))
        return loss + ops.where(ops.all(known), 0.0, np.nan)  # a graph cannot raise an error

    def _check_labels(self, y: Any) -> None:
        check_labels(y, len(self.card.vocabulary))

    def fit(
        self, x: Any = None, y: Any = None, *args: Any, callbacks: Any = None, **kwargs: Any
    ) -> Any:
        """Keras's `fit`, which here also brings in the late parts of the model on time."""
        self._check_labels(y)
        # Anew in each epoch, as tf.data's generators set glibc's threshold back when they start.
        memory = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: None if batch else keep_freed_memory()
        )
        return super().fit(
            x, y, *args, callbacks=[Curriculum(), memory, *as_list(callbacks)], **kwargs
        )

    def train_on_batch(self, x: Any, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._check_labels(y)
        return super().train_on_batch(x, y, *args, **kwargs)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Keras's `evaluate`. For `Batches` and `tf.data`, it gives the loss and WER in percent."""
        batches = labelled(x, self.card.vocabulary)
        if batches is None:
            self._check_labels(y)
            return super().evaluate(
                x, y, batch_size, verbose, sample_weight, steps, callbacks, return_dict, **kwargs
            )
        unused = {"y": y, "batch_size": batch_size, "sample_weight": sample_weight} | kwargs
        refuse([
            f"`{name}` has no effect on batches" for name, value in unused.items()
            if value is not None and not name.startswith("_")  # `fit` passes one of its own
        ])  # fmt: skip
        logs = evaluate_batches(self, batches, steps, callbacks, verbose)
        return logs if return_dict else list(logs.values())

    def get_config(self) -> dict[str, Any]:
        backbone = self.frame_encoder.backbone if self._own_backbone else None
        return {
            "name": self.name,
            "format_version": VERSIONS["model"],
            "architecture": msgspec.to_builtins(self.architecture),
            "card": msgspec.to_builtins(self.card),
            "backbone": keras.saving.serialize_keras_object(backbone),
            "planned_epochs": self.planned_epochs,
            "epochs_done": self.epochs_done,
            "frozen_backbone": not self.frame_encoder.backbone.trainable,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "MLTSFNet":
        config = keras.saving.deserialize_keras_object(config)
        config = upgraded("model", config, "the model")
        return cls(
            msgspec.convert(config["architecture"], Architecture),
            msgspec.convert(config["card"], ModelCard),
            config["backbone"],
            **{
                key: config[key]
                for key in ("name", "planned_epochs", "epochs_done", "frozen_backbone")
                if key in config
            },
        )


class _ShareOfReplica(keras.losses.Loss):
    """Passes a loss through Keras's reduction, which divides it among `tf.distribute` replicas."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return y_pred


def _log_probs(logits: Tensor) -> Tensor:
    return ops.log_softmax(ops.cast(logits, "float32"))
