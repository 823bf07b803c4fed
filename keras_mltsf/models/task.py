"""`compile`, `fit` and `evaluate`, as Keras's own but with the recipe, the loss and WER."""

from typing import Any, Protocol, runtime_checkable

import keras

from keras_mltsf.allocator import keep_freed_memory
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.layers.common import Tensor
from keras_mltsf.models import evaluation, recipe
from keras_mltsf.models.clip_metrics import ClipMetrics
from keras_mltsf.models.curriculum import Curriculum
from keras_mltsf.models.evaluation import as_list, check_labels
from keras_mltsf.models.objective import total_loss
from keras_mltsf.models.optimiser import GuardedAdam, Schedule, recipe_optimiser
from keras_mltsf.settings import Settings


@runtime_checkable
class PlannedBatches(Protocol):
    """Training batches that shuffle themselves, and whose lengths vary."""

    def for_backend(self) -> tuple[Any, list[keras.callbacks.Callback]]:
        """The data in the form that the backend reads best, and the callbacks that this needs."""


class Task(keras.Model):
    """The training half of `MLTSFNet`."""

    settings: Settings
    clip_metrics = ClipMetrics()

    def compile(
        self, optimizer: Any = "adam", loss: None = None, *, metrics: Any = None, **kwargs: Any
    ) -> None:
        """Keras's `compile`. The loss is built in.

        Args:
            optimizer: "adam" has the rate, schedule, decay and clipping of the model's settings.
                Any other name, and any object, is used as it is.
            metrics: see `ClipMetrics`. Like WER, they are computed on evaluation only.
        """
        unused = {name: kwargs.pop(name, None) for name in ("loss_weights", "weighted_metrics")}
        refuse([
            f"`{name}` has no effect, as MLTSFNet has its own loss and takes no sample weights"
            for name, value in (unused | {"loss": loss}).items() if value is not None
        ])  # fmt: skip
        if isinstance(optimizer, str) and optimizer.lower() == "adam":
            optimizer = GuardedAdam()
            optimizer.follow(self.settings.training)
        elif self.is_new and not isinstance(optimizer, GuardedAdam):
            recipe.refuse_for_another_optimiser(self.settings)
        self.clip_metrics = ClipMetrics(metrics)
        super().compile(optimizer, **kwargs)

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and config | {"metrics": self.clip_metrics.serialized()}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config) | {"loss": None})
        self.optimizer.build(self.trainable_variables)

    def adopt(self, given: Settings) -> None:
        """Takes over the settings of augmentation and training that a `Dataset` was given."""
        before = self.settings.training
        self.settings = recipe.with_those_of_a_dataset(self.settings, given, self.is_new)
        if recipe.same_optimiser(before, self.settings.training) or not self.compiled:
            return
        if optimiser := recipe_optimiser(self):
            optimiser.follow(self.settings.training)
            self.make_train_function(force=True)
        else:
            recipe.refuse_for_another_optimiser(self.settings)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        if sample_weight is not None:
            raise InputError("MLTSFNet takes no sample or class weights; repeat the clips instead")
        return total_loss(self, y, y_pred, training)

    def fit(
        self, x: Any = None, y: Any = None, *args: Any, callbacks: Any = None, **kwargs: Any
    ) -> Any:
        """Keras's `fit`, which here also runs the schedule and the curriculum."""
        check_labels(y, len(self.card.vocabulary))
        # Anew in each epoch, as tf.data's generators set glibc's threshold back when they start.
        memory = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: None if batch else keep_freed_memory()
        )
        own = [Curriculum(), memory]
        if recipe_optimiser(self):
            own.insert(0, Schedule())  # before the curriculum counts the epoch
        if isinstance(x, PlannedBatches):
            x, feeding = x.for_backend()
            own, kwargs = own + feeding, kwargs | {"shuffle": False}
        return super().fit(x, y, *args, callbacks=own + as_list(callbacks), **kwargs)

    def train_on_batch(self, x: Any, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        check_labels(y, len(self.card.vocabulary))
        return super().train_on_batch(x, y, *args, **kwargs)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Keras's `evaluate`. It gives the loss, the WER in percent and any metrics.

        Arrays get the loss alone, unless there are metrics.
        """
        glosses = self.card.vocabulary
        check_labels(y, len(glosses))
        batches = evaluation.labelled(x, glosses)
        if batches is None and self.clip_metrics:
            batches = evaluation.of_arrays(x, y, batch_size, glosses)
            y = batch_size = None
        if batches is None:
            return super().evaluate(
                x, y, batch_size, verbose, sample_weight, steps, callbacks, return_dict, **kwargs
            )
        unused = {"y": y, "batch_size": batch_size, "sample_weight": sample_weight} | kwargs
        refuse([
            f"`{name}` has no effect on batches" for name, value in unused.items()
            if value is not None and not name.startswith("_")  # `fit` passes one of its own
        ])  # fmt: skip
        logs = evaluation.evaluate_batches(self, batches, steps, callbacks, verbose)
        return logs if return_dict else list(logs.values())
