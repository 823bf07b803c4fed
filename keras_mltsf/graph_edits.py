"""Changes to finished TFLite files."""

from typing import Any


def pruned(content: bytes, outputs: int) -> bytes:
    """A network with only its first outputs."""
    model = _unpacked(content)
    graph = model.subgraphs[0]
    graph.outputs = graph.outputs[:outputs]
    needed, kept = set(graph.outputs), []
    for operator in reversed(graph.operators):
        if needed.intersection(operator.outputs):
            needed.update(operator.inputs)
            kept.append(operator)
    graph.operators = kept[::-1]
    return _packed(model, len(content))


def with_fixed_shapes(content: bytes) -> bytes:
    """A network whose axes of any size have the size that they start with, which is 1."""
    model = _unpacked(content)
    tensors = [tensor for graph in model.subgraphs for tensor in graph.tensors]
    free = [t for t in tensors if t.shapeSignature is not None and -1 in t.shapeSignature]
    for tensor in free:
        tensor.shapeSignature = None
    return _packed(model, len(content)) if free else content


def _unpacked(content: bytes) -> Any:
    from ai_edge_litert.schema_py_generated import ModelT

    return ModelT.InitFromPackedBuf(content, 0)


def _packed(model: Any, size: int) -> bytes:
    import flatbuffers

    builder = flatbuffers.Builder(size)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
