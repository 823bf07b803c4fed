"""Users' own metrics, beside the built-in WER."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_mltsf.errors import InputError
from keras_mltsf.models.evaluation import as_list


class ClipMetrics:
    """Keras metrics, or functions, that are given one clip at a time and so never see padding.

    `y_true` is its classes, (1, glosses), without any that the model does not know. `y_pred` is its
    log-probabilities, (1, steps, classes).
    """

    def __init__(self, given: Any = None) -> None:
        self._metrics = []
        for metric in as_list(given):
            if isinstance(metric, str):
                raise InputError(
                    f"the metric {metric!r} does not fit CTC, whose labels name no step; WER is "
                    "built in, and a function of (labels, log_probs) can be added"
                )
            if not isinstance(metric, keras.Metric):
                metric = keras.metrics.MeanMetricWrapper(metric, name=metric.__name__)
            self._metrics.append(metric)

    def __bool__(self) -> bool:
        return bool(self._metrics)

    def serialized(self) -> list[Any]:
        return keras.saving.serialize_keras_object(self._metrics)

    def reset(self) -> None:
        for metric in self._metrics:
            metric.reset_state()

    def update(self, label: Sequence[int], log_probs: np.ndarray) -> None:
        for metric in self._metrics:
            metric.update_state(np.array([label], "int32"), log_probs[None])

    def results(self) -> dict[str, float]:
        results: dict[str, Any] = {}
        for metric in self._metrics:
            result = metric.result()
            results |= result if isinstance(result, dict) else {metric.name: result}
        return {name: float(value) for name, value in results.items()}
