"""The image models that settings can name. Layer names follow timm's, so that its weights load."""

import keras

from keras_mltsf.data.frontends import FrontEnd
from keras_mltsf.errors import InputError
from keras_mltsf.layers import (
    FCNBackbone,
    FrameEncoder,
    LandmarkEncoder,
    MaskedBatchNorm,
    TrackEncoder,
)
from keras_mltsf.layers.common import Tensor
from keras_mltsf.layers.standardise import Standardise
from keras_mltsf.models.light_convolutions import Depthwise, Pointwise
from keras_mltsf.settings import Encoder, Settings

# ImageNet's colours, then the motion channel.
_MEAN = (123.675, 116.28, 103.53, 128.0)
_DEVIATION = (58.395, 57.12, 57.375, 32.0)

# Width, blocks and stride of each stage.
_RESNET18 = ((64, 2, 1), (128, 2, 2), (256, 2, 2), (512, 2, 2))
_MOBILENETV2 = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
# Of each block: its first and middle depthwise kernels or 0, its expansion, and its width.
_MOBILENETV4 = (
    ((5, 5, 3, 96), *[(0, 3, 2, 96)] * 4, (3, 0, 4, 96)),
    ((3, 3, 6, 128), (5, 5, 4, 128), (0, 5, 4, 128), (0, 5, 3, 128), *[(0, 3, 4, 128)] * 2),
)


_BYTES_A_VALUE = {"fcn": 250, "resnet18": 250, "mobilenetv4": 200, "dense": 30}
_ENCODERS: dict[str, type[FrameEncoder]] = {"dense": TrackEncoder, "landmarks": LandmarkEncoder}


def frame_encoder(
    settings: Settings, front_end: FrontEnd, backbone: keras.layers.Layer | None = None
) -> FrameEncoder:
    encoder = settings.model.encoder
    is_named = backbone is None
    if backbone is None:
        backbone = _named_backbone(encoder, front_end, settings.learning.dropout)
    layer = _ENCODERS.get(front_end.backbones[0], FrameEncoder)(
        backbone,
        features=encoder.features,
        motion=encoder.motion,
        gradient_share=settings.learning.gradient_share,
        name="frames",
        **front_end.encoder_options(),
    )
    if is_named:
        layer.bytes_a_value = _BYTES_A_VALUE.get(encoder.backbone, layer.bytes_a_value)
    return layer


def _named_backbone(encoder: Encoder, front_end: FrontEnd, dropout: float) -> keras.layers.Layer:
    if encoder.backbone not in front_end.backbones:
        raise InputError(
            f"the backbone {encoder.backbone!r} does not take these clips; use a preset such "
            f"as {front_end.preset!r}"
        )
    widths = encoder.backbone_widths
    if encoder.backbone == "dense":
        return keras.Sequential([keras.layers.Dense(width, "relu") for width in widths])
    if encoder.backbone == "landmarks":
        dense = [keras.layers.Dense(width, "relu") for width in widths]
        return keras.Sequential([keras.layers.Dropout(dropout / 2), *dense])
    if encoder.backbone == "fcn":
        return FCNBackbone(widths, encoder.downsample)
    builders = {"resnet18": resnet18, "mobilenetv2": mobilenetv2, "mobilenetv4": mobilenetv4}
    return builders[encoder.backbone](front_end.frame_shape[0], 3 + encoder.motion)


def resnet18(size: int, channels: int = 3) -> keras.Model:
    """From pixels, 0 to 255, to the last feature map."""
    pixels = keras.Input((size, size, channels), dtype="float32")
    x = keras.layers.ReLU()(_conv_norm(_normalise(pixels), 64, 7, 2, "conv1", "bn1"))
    x = keras.layers.MaxPool2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))
    for stage, (width, blocks, stride) in enumerate(_RESNET18, 1):
        for block in range(blocks):
            name, step = f"layer{stage}.{block}", stride if block == 0 else 1
            y = keras.layers.ReLU()(_conv_norm(x, width, 3, step, f"{name}.conv1", f"{name}.bn1"))
            y = _conv_norm(y, width, 3, 1, f"{name}.conv2", f"{name}.bn2")
            if step > 1:
                x = _conv_norm(x, width, 1, step, f"{name}.downsample.0", f"{name}.downsample.1")
            x = keras.layers.ReLU()(keras.layers.Add()([x, y]))
    return keras.Model(pixels, x, name="resnet18")


def mobilenetv2(size: int, channels: int = 3) -> keras.Model:
    """From pixels, 0 to 255, to the last feature map."""

    def activated(x: Tensor, width: int | None, kernel: int, stride: int, *names: str) -> Tensor:
        return keras.layers.ReLU(6.0)(_conv_norm(x, width, kernel, stride, *names))

    pixels = keras.Input((size, size, channels), dtype="float32")
    x = activated(_normalise(pixels), 32, 3, 2, "conv_stem", "bn1")
    x = activated(x, None, 3, 1, "blocks.0.0.conv_dw", "blocks.0.0.bn1")
    x = _conv_norm(x, 16, 1, 1, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    for stage, (width, blocks, stride) in enumerate(_MOBILENETV2, 1):
        for block in range(blocks):
            name = f"blocks.{stage}.{block}"
            y = activated(x, 6 * x.shape[-1], 1, 1, f"{name}.conv_pw", f"{name}.bn1")
            y = activated(y, None, 3, stride if block == 0 else 1, f"{name}.conv_dw", f"{name}.bn2")
            y = _conv_norm(y, width, 1, 1, f"{name}.conv_pwl", f"{name}.bn3")
            x = keras.layers.Add()([x, y]) if block else y
    return keras.Model(pixels, activated(x, 1280, 1, 1, "conv_head", "bn2"), name="mobilenetv2")


def mobilenetv4(size: int, channels: int = 3) -> keras.Model:
    """MobileNetV4-Conv-Small, from pixels, 0 to 255, to the last feature map."""

    def activated(x: Tensor, width: int | None, kernel: int, stride: int, *names: str) -> Tensor:
        return keras.layers.ReLU()(_conv_norm(x, width, kernel, stride, *names))

    def plain(x: Tensor, width: int, kernel: int, stride: int, name: str) -> Tensor:
        return activated(x, width, kernel, stride, f"blocks.{name}.conv", f"blocks.{name}.bn1")

    def names(stage: int, block: int, part: str) -> list[str]:
        return [f"blocks.{stage}.{block}.{part}.{layer}" for layer in ("conv", "bn")]

    pixels = keras.Input((size, size, channels), dtype="float32")
    x = activated(_normalise(pixels), 32, 3, 2, "conv_stem", "bn1")
    x = plain(plain(x, 32, 3, 2, "0.0"), 32, 1, 1, "0.1")
    x = plain(plain(x, 96, 3, 2, "1.0"), 64, 1, 1, "1.1")
    for stage, blocks in enumerate(_MOBILENETV4, 2):
        for block, (first, middle, expansion, width) in enumerate(blocks):
            y = _conv_norm(x, None, first, 1, *names(stage, block, "dw_start")) if first else x
            y = activated(y, expansion * x.shape[-1], 1, 1, *names(stage, block, "pw_exp"))
            if middle:
                y = activated(y, None, middle, 1 if block else 2, *names(stage, block, "dw_mid"))
            y = _conv_norm(y, width, 1, 1, *names(stage, block, "pw_proj"))
            x = keras.layers.Add()([x, y]) if block else y
    return keras.Model(pixels, plain(x, 960, 1, 1, "4.0"), name="mobilenetv4")


def _normalise(pixels: Tensor) -> Tensor:
    channels = pixels.shape[-1]
    return Standardise(_MEAN[:channels], _DEVIATION[:channels])(pixels)


def _conv_norm(
    x: Tensor, width: int | None, kernel: int, stride: int, conv: str, norm: str
) -> Tensor:
    """A convolution, depthwise if `width` is None, and its batch norm."""
    conv, norm = conv.replace(".", "-"), norm.replace(".", "-")  # PyTorch allows no dots in names
    options = {"strides": stride, "padding": "same", "use_bias": False, "name": conv}
    if stride > 1 and kernel > 1:  # timm pads evenly, where "same" pads more at the end
        x = keras.layers.ZeroPadding2D(kernel // 2)(x)
        options["padding"] = "valid"
    if width is None:
        return MaskedBatchNorm(name=norm)(Depthwise(kernel, **options)(x))
    kind = Pointwise if kernel == stride == 1 else keras.layers.Conv2D
    return MaskedBatchNorm(name=norm)(kind(width, kernel, **options)(x))
