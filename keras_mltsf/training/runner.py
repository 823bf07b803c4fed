"""A whole training run: check the data, fit, keep the best model, and survive being killed."""

import contextlib
import math
import sys
import time
from pathlib import Path
from typing import Any

import keras

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.data.table import write_table
from keras_mltsf.decoding.scoring import TOLERATED_ERRORS
from keras_mltsf.decoding.tuning import tune
from keras_mltsf.errors import InputError
from keras_mltsf.files import StrPath
from keras_mltsf.formats import VERSIONS
from keras_mltsf.models import MLTSFNet, load_model
from keras_mltsf.models.curriculum import OVER, under_prior
from keras_mltsf.models.evaluation import as_list, outputs_of
from keras_mltsf.run_files import LOG_FOLDER, SKIPPED_FILE
from keras_mltsf.settings import AutoSettings, Settings, load_settings
from keras_mltsf.training import distribution, starting
from keras_mltsf.training.batches import Batches
from keras_mltsf.training.evaluation_batches import EvaluationBatches
from keras_mltsf.training.forecast import check_memory, forecast
from keras_mltsf.training.run_folder import Progress, RunFolder, RunRecord, digest, versions
from keras_mltsf.training.templates import add_templates

SAMPLED_BATCHES = 8
"""Without dev, so many of the training clips show whether anything was learned."""
SMALL_DEV_GLOSSES, EARLY_SHARE, LUCKY_ERRORS = 100, 0.75, 4
"""On fewer dev glosses, an epoch in this first share of a run must lead by so many errors."""


def train(
    train_manifest: StrPath,
    dev_manifest: StrPath | None,
    out: StrPath,
    settings: Settings | str | None = None,
    init: StrPath | None = None,
    overwrite: bool = False,
    callbacks: Any = None,
    backbone: keras.layers.Layer | None = None,
) -> dict[str, float]:
    """Trains into the folder `out`, or resumes the unfinished run there.

    Args:
        dev_manifest: the clips on which the best epoch is chosen. With None, the last is kept.
        settings: a preset's name, or the result of `load_settings`. By default `auto`.
        init: a trained model to start from. Its vocabulary may differ.
        callbacks: Keras's, one or a list. With dev clips, their logs have `val_wer` and `val_loss`.
        backbone: an image model in place of the preset's, as in `MLTSFNet.from_preset`. A copy of
            it is trained.

    Returns:
        The history row of the epoch whose model was kept, with the dev WER of its final search,
        or without dev the `train_wer` of a sample.
    """
    settings = settings if isinstance(settings, Settings) else load_settings(settings)
    if backbone is not None and (init or isinstance(settings, AutoSettings)):
        raise InputError("a backbone needs a named preset, and no `init`, which brings its own")
    process, processes = distribution.join_cluster()
    folder, writes = RunFolder(Path(out)), process == 0
    if init and Path(init).resolve().is_relative_to(folder.path.resolve()):
        raise InputError("the starting model lies in the run folder; train into another folder")
    source = load_model(init) if init else None
    if isinstance(settings, AutoSettings):
        settings = starting.picked(settings, train_manifest, folder, init, source)
    if source:
        settings = starting.with_architecture_of(source, settings)
    if not overwrite:
        settings = folder.with_its_defaults(settings)
    train_path, dev_path, init_path = (
        str(Path(path).resolve()) if path else "" for path in (train_manifest, dev_manifest, init)
    )
    record = RunRecord(VERSIONS["run"], settings, train_path, dev_path, init_path, {}, versions())
    folder.resumes(record, overwrite)  # a refusal should not wait for the clips to be read
    train_set = Dataset(train_manifest, settings, source and source.card.preprocessing)
    dev_set = Dataset(dev_manifest, settings, train_set.preprocessing) if dev_manifest else None
    version = (not overwrite and folder.unfinished_version()) or VERSIONS["run"]
    record.data["train"] = digest(train_set, version)
    record.data["dev"] = digest(dev_set, version) if dev_set else ""
    record.data["backbone"] = "" if backbone is None else starting.layout_of(backbone)
    resuming = folder.resumes(record, overwrite)
    if dev_set:
        starting.drop_training_clips(dev_set, train_set)
    progress = folder.load_progress() if resuming else Progress()

    keras.utils.set_random_seed(settings.training.seed)
    kept = starting.new_model(settings, train_set, source, not progress.history, backbone)
    batches = Batches(train_set, kept, shard=(process, processes))
    dev = EvaluationBatches(dev_set, kept) if dev_set else None
    check_memory(kept, batches, dev_set)
    with folder.locked() if writes else contextlib.nullcontext():
        if writes and not resuming:
            folder.start(record)
        if writes and batches.skipped:
            rows = ((problem.row, problem.message) for problem in batches.skipped)
            write_table(folder.path / SKIPPED_FILE, ("row", "reason"), rows)
        keeper = _Keeper(folder if writes else None, progress, kept, batches, dev)
        _fit(settings, keeper, processes, as_list(callbacks))
        if not progress.best_weights:
            raise InputError("training diverged in every epoch; lower training.learning_rate")
        best = min(progress.history, key=keeper.rank)
        if writes:
            kept.set_weights(progress.best_weights)
            kept.epochs_done = int(best["epoch"])
            best = best | _settle_search(kept, train_set, dev)
            folder.save_model(kept)
            folder.save_history(progress.history)
            folder.finish()
    return best


def _settle_search(
    model: MLTSFNet, train_set: Dataset, dev: EvaluationBatches | None
) -> dict[str, float]:
    """Tunes the language model, and adds templates unless dev speaks against them."""
    if dev and model.card.decoding.language_model and model.card.decoding.tune:
        clips = [(output.row.glosses, output.log_probs) for output in outputs_of(model, dev)]
        model.card = tune(model.card, clips)
    plain, plain_wer = (
        model.card,
        model.evaluate(
            dev or EvaluationBatches(train_set, model),
            steps=None if dev else SAMPLED_BATCHES,
            return_dict=True,
        )["wer"],
    )
    if plain.decoding.templates and plain.decoding.beam == 1:
        add_templates(model, train_set)
    if not dev:
        return {"train_wer": plain_wer}
    if model.card.templates:
        wer = model.evaluate(dev, return_dict=True)["wer"]
        if round((wer - plain_wer) / 100 * dev.dataset.gloss_count) <= TOLERATED_ERRORS:
            return {"val_wer": wer}
    model.card = plain
    return {"val_wer": plain_wer}


def _fit(settings: Settings, keeper: "_Keeper", processes: int, further: list[Any]) -> None:
    training, progress, batches = settings.training, keeper.progress, keeper.batches
    config, weights = keeper.kept.get_config(), keeper.kept.get_weights()
    done = batches.epoch = len(progress.history)
    callbacks: list[Any] = [keeper, *further]
    if training.tensorboard and keeper.folder:
        callbacks.append(keras.callbacks.TensorBoard(keeper.folder.path / LOG_FOLDER))
    policy = distribution.training_policy()
    with (
        distribution.data_parallel(training.batch_size, processes) as devices,
        contextlib.redirect_stdout(sys.stderr),
    ):
        with distribution.dtype_policy(policy):
            model = MLTSFNet.from_config(config)
        model.set_weights(weights)
        model.compile()
        model.optimizer.build(model.trainable_variables)
        for variable, value in zip(_state(model), progress.variables, strict=False):
            variable.assign(value)
        print(
            f"{'Resuming' if done else 'Training'} {settings.preset}: {len(batches.dataset)} "
            f"clips, {len(model.vocabulary)} glosses, {model.count_params():,} parameters, "
            f"{devices} {'GPU' if distribution.gpus() else 'CPU'}, {policy}"
            + (f"; val_wer: {model.card.method}" if keeper.dev else ""),
            forecast(model, batches, keeper.dev and keeper.dev.dataset, training.epochs - done),
            sep="\n",
        )
        if warning := distribution.idle_gpu():
            print(warning)
        if done < training.epochs:
            with distribution.explaining_memory():
                model.fit(
                    batches,
                    epochs=training.epochs,
                    initial_epoch=done,
                    callbacks=callbacks,
                    verbose=1 if sys.stderr.isatty() else 2,
                )


def _state(model: MLTSFNet) -> list[Any]:
    """The rate comes last, as a checkpoint of format version 1 or 2 has none."""
    optimiser = model.optimizer
    rate, clock = optimiser.learning_rate, optimiser.clock
    moments = [own for own in optimiser.variables if own is not rate and own is not clock]
    return [*model.variables, *moments, rate]


class _Keeper(keras.callbacks.Callback):
    """After each epoch, scores the weights on dev and writes the checkpoint.

    Scoring uses `kept`, a float32 copy on one device, which is also the model that is saved.
    """

    def __init__(
        self,
        folder: RunFolder | None,
        progress: Progress,
        kept: MLTSFNet,
        batches: Batches,
        dev: EvaluationBatches | None,
    ) -> None:
        super().__init__()
        self.folder, self.progress, self.kept = folder, progress, kept
        self.batches, self.dev = batches, dev
        glosses = dev.dataset.gloss_count if dev else 0
        self._luck = 100 * LUCKY_ERRORS / glosses if 0 < glosses < SMALL_DEV_GLOSSES else 0
        self._prior = kept.settings.learning.prior_weight and kept.stages.numpy()[0] != OVER

    def rank(self, row: dict[str, float]) -> tuple[float, ...]:
        """Lowest for the epoch to keep: the best on dev, or without dev the last.

        A lucky guess must not win: under the label prior a model guesses freely, and on a small
        dev set some half-trained epoch is nearly always a few errors ahead by chance.
        """
        settings, epoch = self.kept.settings, int(row["epoch"])
        epochs = settings.training.epochs
        guessing = self._prior and under_prior(settings.learning, epoch - 1, epochs)
        if not math.isfinite(row.get("val_wer", 0)):
            return (math.inf,)
        if guessing or "val_wer" not in row:
            return bool(guessing), -epoch
        is_early = epoch <= EARLY_SHARE * epochs
        return 0, row["val_wer"] + (self._luck if is_early else 0), row["val_loss"]

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._began = time.monotonic()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        progress, weights = self.progress, self.model.get_weights()
        progress.variables = [variable.numpy() for variable in _state(self.model)]
        logs |= distribution.on_one_device(self._score, weights)
        if not math.isfinite(logs["loss"]):
            print("\nSome steps were not finite and were left out.", file=sys.stderr)
        row = {
            "epoch": epoch + 1,
            **{key: float(logs[key]) for key in ("loss", "val_loss", "val_wer") if key in logs},
            "seconds": round(time.monotonic() - self._began, 1),
        }
        progress.history.append(row)
        improved = math.isfinite(self.rank(row)[0]) and min(progress.history, key=self.rank) is row
        if improved:
            progress.best_weights = weights
        if self.folder:
            self.folder.save_progress(progress)
            self.folder.save_history(progress.history)
            if improved:
                distribution.on_one_device(self.folder.save_model, self.kept)

    def _score(self, weights: list[Any]) -> dict[str, float]:
        self.kept.set_weights(weights)
        scores = self.kept.evaluate(self.dev, return_dict=True) if self.dev else {}
        return {f"val_{name}": value for name, value in scores.items()}
