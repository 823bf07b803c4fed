"""When a setting has no effect, so that giving it can be refused by name."""

from collections.abc import Mapping
from typing import Any

_PRETRAINED = ("resnet18", "mobilenetv2", "mobilenetv4")
IMAGE_MODELS = ("fcn", *_PRETRAINED)
_BY_BACKBONE = {
    "resize": IMAGE_MODELS,
    "size": IMAGE_MODELS,
    "enlarge": IMAGE_MODELS,
    "frame_signer": IMAGE_MODELS,
    "colour": IMAGE_MODELS,
    "weights": _PRETRAINED,
    "downsample": ("fcn",),
    "backbone_widths": ("fcn", "dense", "landmarks"),
    "flip": (*IMAGE_MODELS, "landmarks"),
    "noise": ("dense", "landmarks"),
    "templates": ("landmarks",),
}
_OF_PTC = ("positions", "convolutions", "pooling")
_OF_THE_FUSION = ("selector", "similarity", "fuser", "aggregation", "residual", *_OF_PTC)
# Each needs another setting to be on.
_NEEDS = dict.fromkeys(_OF_THE_FUSION, "region_sizes") | {
    "context_start": "context_units",
    "enhancement_start": "enhancement_weight",
    "prior_end": "prior_weight",
    "mirror_pairs": "flip",
    "lm_order": "language_model",
    "lm_weight": "language_model",
    "tune": "language_model",
}


def why_unused(name: str, values: Mapping[str, Any]) -> str:
    """The circumstance in which a setting does nothing, if it holds. Names lack their section."""
    turned_off = not values[name] and name != "enlarge"  # which is true of it anyway
    if not turned_off and values["backbone"] not in _BY_BACKBONE.get(name, [values["backbone"]]):
        return f"with the backbone {values['backbone']!r}"
    if name in _NEEDS and not values[_NEEDS[name]]:
        return f"without {_NEEDS[name]}"
    if name in _OF_PTC and values["fuser"] == "attention":
        return "with the fuser 'attention'"
    if name == "similarity" and values["selector"] == "centre":
        return "with the selector 'centre'"
    if name == "aggregation" and len(values["region_sizes"]) < 2:
        return "with one region size"
    if name == "templates" and values[name] and values["beam"] > 1:
        return "with a beam"
    return ""
