"""Which of a file's ops the CPU and GPU delegates take."""

import contextlib
import io
import re
from collections import Counter
from pathlib import Path

import msgspec
import tensorflow as tf
from ai_edge_litert.compiled_model import CompiledModel

from keras_mltsf.exporting.tflite import operators

# LiteRT tells only whether XNNPACK took everything, so its single ops are judged by kind. It takes
# no integer or boolean results.
_XNNPACK = {
    "ADD", "AVERAGE_POOL_2D", "BATCH_MATMUL", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D",
    "DEQUANTIZE", "DIV", "FULLY_CONNECTED", "GELU", "HARD_SWISH", "LOGISTIC", "MAXIMUM",
    "MAX_POOL_2D", "MEAN", "MINIMUM", "MUL", "PAD", "QUANTIZE", "REDUCE_MAX", "RELU", "RELU6",
    "RESHAPE", "RSQRT", "SOFTMAX", "SPLIT", "SQUARE", "SQUARED_DIFFERENCE", "STRIDED_SLICE", "SUB",
    "SUM", "TANH", "TRANSPOSE",
}  # fmt: skip


class Delegation(msgspec.Struct, frozen=True):
    """Which of a graph's ops the accelerators take.

    Attributes:
        ops: how often each op occurs.
        fully_delegated: whether XNNPACK took the whole file on this machine.
        not_xnnpack, not_gpu: the ops expected to stay on LiteRT's own kernels.
    """

    ops: dict[str, int]
    fully_delegated: bool
    not_xnnpack: dict[str, int]
    not_gpu: dict[str, int]


def delegation(path: Path) -> Delegation:
    content = path.read_bytes()
    ops, refused = list(operators(content)), _refused_by_gpu(content)
    with CompiledModel.from_file(str(path)) as compiled:
        fully = compiled.is_fully_accelerated()
    not_xnnpack = [op.name for op in ops if not (fully or (op.real and op.name in _XNNPACK))]
    # The Analyzer does not look at batch sizes, which the OpenGL backend cannot mix.
    not_gpu = [
        op.name
        for number, op in enumerate(ops)
        if number in refused or (op.name != "DEQUANTIZE" and op.output[:1] != [1])
    ]
    counts = (dict(Counter(names)) for names in ([op.name for op in ops], not_xnnpack, not_gpu))
    return Delegation(next(counts), fully, *counts)


def _refused_by_gpu(content: bytes) -> set[int]:
    """The numbers of the ops of which TensorFlow's Analyzer warns."""
    with contextlib.redirect_stdout(io.StringIO()) as report:
        tf.lite.experimental.Analyzer.analyze(model_content=content, gpu_compatibility=True)
    found = re.findall(r"Op#(\d+) .*\nGPU COMPATIBILITY WARNING", report.getvalue())
    return set(map(int, found))
