"""The default identifier: Whisper tiny's weights, fetched and converted once, and then cached."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from keras_mltsf.errors import InputError
from keras_mltsf.files import atomic_file, named_or_fetched, write_record, write_text
from keras_mltsf.formats import VERSIONS
from keras_mltsf.lid import whisper
from keras_mltsf.lid.answers import check_choices
from keras_mltsf.lid.description import DESCRIPTION_FILE, Description, claim, read_description
from keras_mltsf.lid.windows import WINDOW_FRAMES
from keras_mltsf.outputs import digest
from keras_mltsf.runtime.description import checked_bytes, describe_graph

SOURCE, REVISION = "openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"
WEIGHTS_FILE = "model.safetensors"
SHA256 = "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"
FOLDER, FOLDER_VARIABLE = "whisper", "MLTSF_WHISPER"
GRAPH_FILE = f"{whisper.GRAPH}.tflite"
NOTICE = f"""{GRAPH_FILE} is a quantized part of {SOURCE} (Radford et al., 2022).
Copyright 2022 OpenAI, under the Apache License 2.0: https://www.apache.org/licenses/LICENSE-2.0
"""


def default_folder() -> Path:
    """Only the first call needs a network and TensorFlow."""
    return named_or_fetched(FOLDER_VARIABLE, FOLDER, _checked, _fill_cache)


def write(
    out: Path,
    choices: Sequence[str] | None = None,
    weights: Path | None = None,
    overwrite: bool = False,
) -> Description:
    """Writes the identifier to a folder of its own.

    Args:
        weights: a folder with the checkpoint, or its file, in place of the one from huggingface.co.
    """
    choices = check_choices(choices or whisper.LANGUAGES, whisper.LANGUAGES)
    if weights and weights.is_dir():
        weights = weights / WEIGHTS_FILE
    with claim(out, overwrite, [weights]).staged(out) as stage:
        if weights:
            stored = _convert(weights, stage)
        else:
            source = default_folder()
            stored = read_description(source)
            shutil.copyfile(source / GRAPH_FILE, stage / GRAPH_FILE)
        stored = msgspec.structs.replace(stored, choices=choices)
        write_record(stage / DESCRIPTION_FILE, stored)
        write_text(stage / "NOTICE", NOTICE)
    return stored


def fetch_weights() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download(SOURCE, WEIGHTS_FILE, revision=REVISION))
    except Exception as error:  # the hub's client raises many kinds, its HTTP library's included
        raise InputError(
            f"huggingface.co did not give {SOURCE} ({type(error).__name__}); connect once, or give "
            f"`mltsf lid pretrained --weights` a folder with its {WEIGHTS_FILE}"
        ) from None
    if digest(path) != SHA256:
        raise InputError(f"{path.resolve()} is damaged or not {SOURCE}; delete it and try again")
    return path


def read_weights(path: Path) -> dict[str, np.ndarray]:
    import safetensors.numpy

    try:
        stored = safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        raise InputError(f"cannot read the weights {path}: {error}") from None
    return {name: array.astype(np.float32, copy=False) for name, array in stored.items()}


def _checked(folder: Path) -> Path:
    graph = read_description(folder).graphs.get(whisper.GRAPH)
    if graph is None:
        raise InputError(f"{folder} was not written by `mltsf lid pretrained`")
    checked_bytes(folder, graph.file, graph.sha256)
    return folder


def _fill_cache(folder: Path) -> None:
    print(f"Fetching {SOURCE} (151 MB) and converting it, once.", file=sys.stderr)
    write_record(folder / DESCRIPTION_FILE, _convert(fetch_weights(), folder))


def _convert(weights: Path, folder: Path) -> Description:
    """Writes the TFLite file, with int8 weights."""
    stored = read_weights(weights)
    from keras_mltsf.exporting import tflite
    from keras_mltsf.lid import whisper_network

    try:
        model = whisper_network.build(stored, WINDOW_FRAMES, pooled=True)
    except (KeyError, ValueError) as error:
        raise InputError(f"{weights} is not shaped like {SOURCE}: {error}") from None
    with tempfile.TemporaryDirectory() as scratch:
        inputs = {"x": (model.input_shape, "float32")}
        tflite.save_function(lambda given: {"y": model(given["x"])}, inputs, Path(scratch))
        content = tflite.convert(Path(scratch), "dynamic")
    with atomic_file(folder / GRAPH_FILE) as partial:
        partial.write_bytes(content)
    return Description(
        VERSIONS["identifier"],
        whisper.NAME,
        languages=whisper.LANGUAGES,
        choices=whisper.LANGUAGES,
        parameters=model.count_params(),
        macs=tflite.count_macs(content),
        bytes=len(content),
        graphs={whisper.GRAPH: describe_graph(content, GRAPH_FILE)},
    )
