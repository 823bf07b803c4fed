"""Seeded weights in timm's layout. Run with timm installed to rewrite fixtures/timm.json."""

import json
import zlib
from pathlib import Path

import numpy as np

FIXTURE = Path(__file__).parent / "fixtures" / "timm.json"
IMAGES = np.random.default_rng(0).integers(0, 256, (1, 70, 70, 3)).astype("float32")


def seeded_weights(shapes):
    weights = {}
    for name, shape in shapes.items():
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        if len(shape) == 4:
            weights[name] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        elif name.endswith(("weight", "running_var")):
            weights[name] = rng.uniform(0.7, 1.4, shape)
        else:
            weights[name] = rng.normal(0, 0.1, shape)
    return {name: value.astype("float32") for name, value in weights.items()}


def timm_features(model):
    import torch

    config = model.pretrained_cfg
    images = (IMAGES / 255 - config["mean"]) / config["std"]
    with torch.no_grad():
        images = torch.tensor(images, dtype=torch.float32).permute(0, 3, 1, 2)
        return model.eval().forward_features(images).mean((2, 3)).numpy()


if __name__ == "__main__":
    import timm
    import torch

    fixture = {"timm": timm.__version__}
    for ours, theirs in {
        "resnet18": "resnet18",
        "mobilenetv2": "mobilenetv2_100",
        "mobilenetv4": "mobilenetv4_conv_small",
    }.items():
        model = timm.create_model(theirs, num_classes=0)
        shapes = {
            name: list(value.shape) for name, value in model.state_dict().items() if value.ndim
        }
        weights = {name: torch.tensor(value) for name, value in seeded_weights(shapes).items()}
        model.load_state_dict(weights, strict=False)
        features = [round(value, 6) for value in timm_features(model)[0].tolist()]
        fixture[ours] = {"shapes": shapes, "features": features}
    FIXTURE.write_text(json.dumps(fixture) + "\n")
