"""Converting Keras functions to TFLite, and looking inside the result."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from keras_mltsf.errors import InputError
from keras_mltsf.runtime.description import SIGNATURE

QUANTIZATIONS = ("float32", "float16", "dynamic", "int8")
_OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}

Samples = Callable[[], Iterable[dict[str, np.ndarray]]]


def save_function(
    function: Callable[[dict[str, Any]], dict[str, Any]],
    inputs: Mapping[str, tuple[tuple[int | None, ...], str]],
    folder: Path,
) -> None:
    """Writes a SavedModel whose one signature takes and returns tensors by name.

    Args:
        inputs: each input's shape and type.
    """
    if keras.backend.backend() != "tensorflow":
        raise InputError("exporting needs the TensorFlow backend; set KERAS_BACKEND=tensorflow")
    archive = keras.export.ExportArchive()
    specs = [tf.TensorSpec(shape, dtype, name=name) for name, (shape, dtype) in inputs.items()]
    archive.add_endpoint(
        "serve", lambda *args: function(dict(zip(inputs, args, strict=True))), specs
    )
    archive.write_out(str(folder), verbose=False)


def convert(saved_model: Path, quantization: str, samples: Samples | None = None) -> bytes:
    """A TFLite file of builtin ops. Its inputs and outputs stay float32.

    Args:
        samples: calibration inputs for "int8". Without them, only the weights are int8.
    """
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model), [SIGNATURE])
    if quantization != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if quantization == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if quantization == "int8" and samples:
        converter.representative_dataset = samples
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    return converter.convert()


class Operator(NamedTuple):
    """An op's name, the shapes of its inputs and first output, and whether that holds reals."""

    name: str
    inputs: list[list[int]]
    output: list[int]
    real: bool


def operators(content: bytes) -> Iterator[Operator]:
    model = schema.Model.GetRootAs(content)
    graph = model.Subgraphs(0)

    def shape(index: int) -> list[int]:
        tensor = graph.Tensors(index)
        return [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]

    for number in range(graph.OperatorsLength()):
        op = graph.Operators(number)
        inputs = [shape(index) for index in op.InputsAsNumpy().tolist() if index >= 0]
        name = _OP_NAMES[model.OperatorCodes(op.OpcodeIndex()).BuiltinCode()]
        real = graph.Tensors(op.Outputs(0)).Type() in (
            schema.TensorType.FLOAT32,
            schema.TensorType.INT8,
        )
        yield Operator(name, inputs, shape(op.Outputs(0)), real)


def count_macs(content: bytes) -> int:
    """Multiply-adds of the convolutions and matrix products in one run of a TFLite file."""
    total = 0
    for name, inputs, output, _ in operators(content):
        if name in ("CONV_2D", "FULLY_CONNECTED"):  # weights: (outputs, ...)
            total += math.prod(output) * math.prod(inputs[1][1:])
        elif name == "DEPTHWISE_CONV_2D":  # weights: (1, height, width, channels)
            total += math.prod(output) * math.prod(inputs[1][:3])
        elif name == "BATCH_MATMUL":
            total += math.prod(output) * math.prod(inputs[0][-2:]) // output[-2]
    return total
