"""Loading timm's ImageNet weights into the ported backbones."""

from pathlib import Path

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from keras_mltsf.errors import InputError
from keras_mltsf.layers import MaskedBatchNorm

FILE_NAME = "model.safetensors"
_HEADS = {"fc", "classifier", "conv_head", "norm_head"}


def load_timm_weights(backbone: keras.layers.Layer, source: str) -> None:
    """Fills a backbone from a safetensors file, a folder with one, or a huggingface.co model.

    The weights of a motion channel start at zero, so the features start as ImageNet's.
    """
    if not isinstance(backbone, keras.Model) or isinstance(backbone, keras.Sequential):
        raise InputError('only ResNet and MobileNet load weights; set model.weights=""')
    try:
        stored = load_file(_locate(source))
    except (SafetensorError, OSError) as error:
        raise InputError(f"cannot read the weights {source!r}: {error}") from None
    names = {layer.name.replace("-", ".") for layer in backbone.layers} | _HEADS
    if spare := sorted({key.rpartition(".")[0] for key in stored} - names):
        raise InputError(
            f"the weights {source!r} are not a timm {backbone.name}: it has no {spare[0]}"
        )
    for layer in backbone.layers:
        name = layer.name.replace("-", ".")
        try:
            if isinstance(layer, MaskedBatchNorm):
                parts = ("weight", "bias", "running_mean", "running_var")
                layer.set_weights([stored[f"{name}.{part}"] for part in parts])
            elif isinstance(layer, keras.layers.DepthwiseConv2D):
                layer.set_weights([stored[f"{name}.weight"].transpose(2, 3, 0, 1)])
            elif isinstance(layer, keras.layers.Conv2D):
                kernel = stored[f"{name}.weight"].transpose(2, 3, 1, 0)
                motion = int(layer.kernel.shape[2] == 4)
                layer.set_weights([np.pad(kernel, ((0, 0), (0, 0), (0, motion), (0, 0)))])
        except (KeyError, ValueError):
            raise InputError(
                f"the weights {source!r} are not a timm {backbone.name}: {name} does not fit"
            ) from None


def _locate(source: str) -> Path:
    path = Path(source).expanduser()
    if path.exists():
        return path / FILE_NAME if path.is_dir() else path
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, FILE_NAME))
    except Exception as error:  # the hub's client raises many kinds, its HTTP library's included
        raise InputError(
            f"the weights {source!r} are no file or folder, and huggingface.co did not give them "
            f"({type(error).__name__}); set model.weights to a folder with {FILE_NAME}, or use "
            "the preset 'tiny', which needs none"
        ) from None
