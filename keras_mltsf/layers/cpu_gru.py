"""Keras's GRU with as little as possible inside its loop, for training on a CPU.

There, each op of each step costs more to start than to run. So the inputs are projected for all
steps at once, and the backward loop carries only the state's gradient: all else follows from it in
a few large ops.
"""

from collections.abc import Callable
from typing import Any

from keras import ops

from keras_mltsf.layers.common import Tensor
from keras_mltsf.layers.cpu_kernels import scan


def gru_over_time(
    x: Tensor, valid: Tensor, hidden: Tensor, kernel: Any, recurrent_kernel: Any, bias: Any
) -> tuple[Tensor, Tensor]:
    """Every step's state and the last one. An invalid step leaves the state as it is.

    Args:
        kernel, recurrent_kernel, bias: a `GRUCell`'s weights.
    """
    input_bias, recurrent_bias = ops.unstack(ops.convert_to_tensor(bias))
    given = ops.matmul(ops.swapaxes(x, 0, 1), kernel) + input_bias
    moves = ops.cast(ops.transpose(valid), "float32")[:, :, None]
    states = _states(given, moves, hidden, ops.convert_to_tensor(recurrent_kernel), recurrent_bias)
    return ops.swapaxes(states, 0, 1), states[-1]


def _gates(given: Tensor, remembered: Tensor, moves: Tensor) -> tuple[Tensor, ...]:
    """The share of the state that is replaced, the reset gate, and what replaces the state."""
    x_keep, x_reset, x_new = ops.split(given, 3, -1)
    h_keep, h_reset, h_new = ops.split(remembered, 3, -1)
    reset = ops.sigmoid(x_reset + h_reset)
    return moves * ops.sigmoid(-(x_keep + h_keep)), reset, ops.tanh(x_new + reset * h_new)


@ops.custom_gradient
def _states(
    given: Tensor, moves: Tensor, first: Tensor, kernel: Tensor, bias: Tensor
) -> tuple[Tensor, Callable[..., Any]]:
    def forward(state: Tensor, step: list[Tensor]) -> Tensor:
        share, _, new = _gates(step[0], ops.matmul(state, kernel) + bias, step[1])
        return state + share * (new - state)

    states = scan(forward, first, [given, moves])

    def gradients(upstream: Tensor) -> tuple[Tensor | None, ...]:
        before = ops.concatenate([first[None], states[:-1]])
        remembered = ops.matmul(before, kernel) + bias
        share, reset, new = _gates(given, remembered, moves)
        # The slope of a state by each of the three sums that go into it.
        by_keep, by_new = share * (1 - share) * (before - new), share * (1 - new * new)
        by_reset = by_new * ops.split(remembered, 3, -1)[2] * reset * (1 - reset)
        by_given = ops.concatenate([by_keep, by_reset, by_new], -1)
        by_remembered = ops.concatenate([by_keep, by_reset, by_new * reset], -1)
        transposed = ops.transpose(kernel)

        def backward(later: Tensor, step: list[Tensor]) -> Tensor:
            own = later + step[0]
            return own * step[1] + ops.matmul(ops.tile(own, (1, 3)) * step[2], transposed)

        last = ops.zeros_like(first)
        of_before = scan(backward, last, [upstream, 1 - share, by_remembered], reverse=True)
        of_states = ops.tile(upstream + ops.concatenate([of_before[1:], last[None]]), (1, 1, 3))
        rows = ops.reshape(of_states * by_remembered, (-1, kernel.shape[1]))
        of_kernel = ops.matmul(ops.transpose(ops.reshape(before, (-1, kernel.shape[0]))), rows)
        return of_states * by_given, None, of_before[0], of_kernel, ops.sum(rows, 0)

    return states, gradients
