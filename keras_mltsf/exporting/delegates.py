"""Which of a file's ops the CPU and GPU delegates take."""

from collections import Counter
from pathlib import Path

import msgspec
from ai_edge_litert.compiled_model import CompiledModel

from keras_mltsf.exporting.tflite import operators

# LiteRT tells only whether a delegate took everything, so single ops are judged by kind. Neither
# delegate takes integer or boolean results, and the GPU's takes nothing above rank 4.
_BOTH = {
    "ADD", "AVERAGE_POOL_2D", "BATCH_MATMUL", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D",
    "DEQUANTIZE", "DIV", "FULLY_CONNECTED", "GELU", "HARD_SWISH", "LOGISTIC", "MAXIMUM",
    "MAX_POOL_2D", "MEAN", "MINIMUM", "MUL", "PAD", "QUANTIZE", "REDUCE_MAX", "RELU", "RELU6",
    "RESHAPE", "RSQRT", "SOFTMAX", "SPLIT", "SQUARE", "SQUARED_DIFFERENCE", "STRIDED_SLICE", "SUB",
    "SUM", "TANH", "TRANSPOSE",
}  # fmt: skip


class Delegation(msgspec.Struct, frozen=True):
    """Attributes:
    ops: how often each op occurs.
    fully_delegated: whether XNNPACK took the whole file on this machine.
    not_xnnpack, not_gpu: the ops expected to stay on LiteRT's own kernels.
    """

    ops: dict[str, int]
    fully_delegated: bool
    not_xnnpack: dict[str, int]
    not_gpu: dict[str, int]


def delegation(path: Path) -> Delegation:
    ops = list(operators(path.read_bytes()))
    taken = [op.real and op.name in _BOTH for op in ops]
    flat = [all(len(shape) <= 4 for shape in (*op.inputs, op.output)) for op in ops]
    with CompiledModel.from_file(str(path)) as compiled:
        fully = compiled.is_fully_accelerated()
    return Delegation(
        dict(Counter(op.name for op in ops)),
        fully,
        {}
        if fully
        else dict(Counter(op.name for op, ok in zip(ops, taken, strict=True) if not ok)),
        dict(Counter(op.name for op, *ok in zip(ops, taken, flat, strict=True) if not all(ok))),
    )
