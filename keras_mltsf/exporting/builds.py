"""Writing a model as a SavedModel and as streaming builds."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from keras_mltsf.exporting import tflite
from keras_mltsf.files import write_record
from keras_mltsf.formats import read_record
from keras_mltsf.models import MLTSFNet
from keras_mltsf.runtime.description import (
    DESCRIPTION_FILE,
    ENCODER,
    NEXT,
    STEP,
    Description,
    write_graph,
)
from keras_mltsf.runtime.packaging import complete_build
from keras_mltsf.runtime.stream import lookahead_frames

Tensors = dict[str, Any]


def write_saved_model(model: MLTSFNet, folder: Path) -> None:
    """Whole clips of any length: `serve(frames, lengths)` gives `log_probs` and `lengths`."""
    card = model.card.without_templates()  # it is the network alone
    preprocessing = card.preprocessing
    inputs = {
        "frames": ((None, None, *preprocessing.frame_shape), preprocessing.dtype),
        "lengths": ((None,), "int32"),
    }
    tflite.save_function(model, inputs, folder)
    write_record(folder / "assets.extra" / "card.json", card)


def write_builds(
    model: MLTSFNet, folder: Path, quantizations: Sequence[str], samples: tflite.Samples | None
) -> Iterator[Path]:
    """Writes `folder/<quantization>` for each, and yields it.

    Args:
        samples: frame encoder inputs, to calibrate "int8" on.
    """
    chain, encoder, card = model.backbone.stream_chain(), model.frame_encoder, model.card

    def encode(x: Tensors) -> Tensors:
        return {"features": model.stream_features(x["frame"], x.get("previous"))}

    def step(x: Tensors) -> Tensors:
        log_probs, state = model.stream_step(x["features"], x["valid"], x)
        return {"log_probs": log_probs} | {NEXT + name: value for name, value in state.items()}

    names = ["frame", "previous"] if model.needs_previous else ["frame"]
    frames = dict.fromkeys(names, card.preprocessing.frame_shape)
    files = card.preprocessing.build_files()
    step_shapes = {"features": (card.stride, encoder.width), "valid": (card.stride,)}
    with tempfile.TemporaryDirectory() as scratch:
        sources = Path(scratch, "encoder"), Path(scratch, "step")
        parts = (encode, frames), (step, step_shapes | chain.state_shapes)
        for (function, shapes), source in zip(parts, sources, strict=True):
            inputs = {name: ((1, *shape), "float32") for name, shape in shapes.items()}
            tflite.save_function(function, inputs, source)
        steps: dict[str, bytes] = {}
        for quantization in quantizations:
            # int8 activations would upset the fusion's ranking, so the step has int8 weights only.
            weights = "dynamic" if quantization == "int8" else quantization
            if weights not in steps:
                steps[weights] = tflite.convert(sources[1], weights)
            encoder_file = tflite.convert(sources[0], quantization, samples)
            build = folder / quantization
            build.mkdir(parents=True)
            macs = (
                tflite.count_macs(encoder_file) + tflite.count_macs(steps[weights]) // card.stride
            )
            contents = {ENCODER: encoder_file, STEP: steps[weights]}
            complete_build(
                build,
                card,
                files,
                quantization=quantization,
                lookahead_frames=lookahead_frames(chain.stride, chain.delay),
                flush_steps=chain.delay,
                parameters=model.count_params(),
                macs_per_frame=macs,
                graphs={n: write_graph(c, build / f"{n}.tflite") for n, c in contents.items()},
                initial_state=dict.fromkeys(chain.state_shapes, 0.0),
            )
            yield build


def describe(model: MLTSFNet) -> Description:
    """The description that the model's float32 build would have."""
    with tempfile.TemporaryDirectory() as scratch:
        (build,) = write_builds(model, Path(scratch), ["float32"], None)
        return read_record(build / DESCRIPTION_FILE, "build", Description)
