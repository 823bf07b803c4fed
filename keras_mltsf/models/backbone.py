"""The network from frames to step embeddings."""

from typing import Any, NamedTuple, Self

import keras
import msgspec
from keras import ops

from keras_mltsf import layers
from keras_mltsf.data.frontends import AnyFrontEnd
from keras_mltsf.errors import InputError
from keras_mltsf.formats import VERSIONS, check_version
from keras_mltsf.layers.common import Shape, Tensor, serializable, validity
from keras_mltsf.layers.streaming import strided, strided_shape
from keras_mltsf.models.image_models import frame_encoder
from keras_mltsf.settings import Settings


class Levels(NamedTuple):
    """(batch, steps, width) after the gloss encoder's two levels and the context, and the mask."""

    first: Tensor
    second: Tensor
    embeddings: Tensor
    mask: Tensor


@serializable
class MLTSFBackbone(keras.Model):
    """Frame encoder, fusion, gloss encoder and recurrent context: `MLTSFNet` without its head.

    Takes what `MLTSFNet` takes, and returns an embedding of each step: (batch, steps, width), with
    a Keras mask. Steps beyond a clip are zeros. Take it from a model, as `model.backbone`.

    Args:
        image_model: in place of the one that the settings name.

    Example:
        >>> from keras_mltsf import MLTSFNet
        >>> backbone = MLTSFNet.from_preset("tiny", ["HELLO", "THANKS"]).backbone
        >>> clips = keras.Input((None, 36, 36, 3))
        >>> pooled = keras.layers.GlobalAveragePooling1D()(backbone(clips))
        >>> keras.Model(clips, keras.layers.Dense(5)(pooled)).output_shape
        (None, 5)
    """

    def __init__(
        self,
        settings: Settings,
        preprocessing: AnyFrontEnd,
        image_model: keras.layers.Layer | None = None,
        frozen_image_model: bool = False,
        trainable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self._made_from, self._own_image_model = (settings, preprocessing), image_model is not None
        fusion, steps = settings.model.fusion, settings.model.steps
        self.frame_shape, self.width = preprocessing.frame_shape, steps.gloss_widths[-1]
        self.frame_encoder = frame_encoder(settings, preprocessing, image_model)
        self.fusion = None
        if fusion.region_sizes:
            self.fusion = layers.MLTSF(**msgspec.structs.asdict(fusion), name="fusion")
        self.gloss_encoder = layers.GlossEncoder(
            steps.gloss_widths, steps.stride, steps.padding, name="gloss"
        )
        self.context = None
        if steps.context_units:
            self.context = layers.RecurrentContext(steps.context_units, name="context")
        self.dropout = keras.layers.Dropout(settings.learning.dropout)
        self.supports_masking = True
        self.build((None, None, *self.frame_shape))
        # Only a change of this flag reaches the weights; a constructor's argument does not.
        image_model = self.frame_encoder.backbone
        if frozen_image_model or not image_model.trainable:
            image_model.trainable = True
            image_model.trainable = False
        if not trainable:
            self.trainable = False

    def build(self, input_shape: Any) -> None:
        if self.gloss_encoder.built:
            return
        try:
            self.frame_encoder.build(input_shape)
        except ValueError as error:
            raise InputError(f"the backbone does not fit the frames: {error}") from None
        for layer in (self.fusion, self.gloss_encoder):
            if layer is not None:
                layer.build((None, None, self.frame_encoder.width))
        for layer in (self.context, self.dropout):
            if layer is not None:
                layer.build((None, None, self.width))

    def call(self, inputs: Any, mask: Tensor | None = None, training: bool = False) -> Tensor:
        return self.levels(inputs, mask, training).embeddings

    def levels(self, inputs: Any, mask: Tensor | None, training: bool) -> Levels:
        frames = inputs["frames"] if isinstance(inputs, dict) else inputs
        if tuple(frames.shape[2:]) != self.frame_shape:
            raise InputError(
                f"the model takes frames of shape {self.frame_shape}, not {frames.shape[2:]}"
            )
        mask = _frame_mask(inputs, mask)
        features = self.frame_encoder(frames, mask=mask, training=training)
        return self.sequence(features, validity(features, mask), training)

    def sequence(self, x: Tensor, mask: Tensor, training: bool = False) -> Levels:
        """Everything after the frame encoder."""
        if self.fusion is not None:
            x = self.fusion(x, mask=mask, training=training)
        first, second = self.gloss_encoder.levels(x, mask, training)
        mask = strided(mask, self.gloss_encoder.stride)
        second = self.dropout(second, training=training)
        embeddings = second
        if self.context is not None:
            embeddings = self.context(second, mask=mask, training=training)
        return Levels(first, second, embeddings, mask)

    def stream_chain(self) -> layers.StreamChain:
        """The temporal layers as a stream. Raises `InputError` if they need the whole clip."""
        stages = [self.fusion, *self.gloss_encoder.blocks, self.context]
        try:
            return layers.StreamChain([stage for stage in stages if stage is not None])
        except ValueError as error:
            raise InputError(f"this model's {error}") from None

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Tensor | None:
        return strided(_frame_mask(inputs, previous_mask), self.gloss_encoder.stride)

    def compute_output_spec(self, inputs: Any, **kwargs: Any) -> keras.KerasTensor:
        shape: Shape = (inputs["frames"] if isinstance(inputs, dict) else inputs).shape
        steps = strided_shape(shape, self.gloss_encoder.stride, self.width)
        return keras.KerasTensor(steps, self.compute_dtype)

    def own_image_model(self) -> keras.layers.Layer | None:
        """The one that the user gave, if any."""
        return self.frame_encoder.backbone if self._own_image_model else None

    def get_config(self) -> dict[str, Any]:
        settings, preprocessing = msgspec.to_builtins(tuple(self._made_from))
        return {
            "name": self.name,
            "trainable": self.trainable,
            "format_version": VERSIONS["model"],
            "settings": settings,
            "preprocessing": preprocessing,
            "image_model": keras.saving.serialize_keras_object(self.own_image_model()),
            "frozen_image_model": not self.frame_encoder.backbone.trainable,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = keras.saving.deserialize_keras_object(config)
        check_version("model", config.pop("format_version"), "the backbone")
        settings = msgspec.convert(config.pop("settings"), Settings)
        return cls(settings, msgspec.convert(config.pop("preprocessing"), AnyFrontEnd), **config)


def _frame_mask(inputs: Any, mask: Tensor | None) -> Tensor | None:
    if not isinstance(inputs, dict):
        return mask
    frames, lengths = inputs["frames"], ops.reshape(ops.cast(inputs["lengths"], "int32"), (-1, 1))
    # Not `arange`, as a symbolic clip has no length.
    ones = ops.ones_like(frames[:, :, *[0] * (len(frames.shape) - 2)], "int32")
    return ops.cumsum(ones, 1) <= lengths
