"""A run on disk: its record, history, checkpoint and best model."""

import contextlib
import dataclasses
import hashlib
import importlib.metadata
import itertools
import json
import platform
from collections.abc import Iterator
from pathlib import Path

import filelock
import keras
import msgspec
import numpy as np
import safetensors.numpy

import keras_mltsf
from keras_mltsf import outputs
from keras_mltsf.data.cache import CachedClip
from keras_mltsf.data.dataset import Dataset
from keras_mltsf.data.table import write_table
from keras_mltsf.errors import InputError
from keras_mltsf.files import (
    PARTIAL,
    atomic_file,
    read_text,
    write_record,
)
from keras_mltsf.formats import VERSIONS, read_record, untagged
from keras_mltsf.models import MLTSFNet
from keras_mltsf.run_files import (
    CHECKPOINT_FILE,
    HISTORY_FILE,
    LOG_FOLDER,
    MODEL_FILE,
    RECORD_FILE,
    SKIPPED_FILE,
)
from keras_mltsf.settings import Settings, as_flat, changed, differences


class RunRecord(msgspec.Struct, frozen=True):
    """The content of `run.json`.

    Attributes:
        train, dev, init: absolute paths, or empty.
        data: a digest of each manifest's ids, labels, clip lengths and middle frames, and of
            the layout of any backbone that the user gave.
        written: the digest of each file of a finished run.
    """

    format_version: int
    settings: Settings
    train: str
    dev: str
    init: str
    data: dict[str, str]
    versions: dict[str, str]
    finished: bool = False
    written: dict[str, str] = {}


@dataclasses.dataclass
class Progress:
    """Everything that a run needs to go on from the end of an epoch."""

    history: list[dict[str, float]] = dataclasses.field(default_factory=list)
    variables: list[np.ndarray] = dataclasses.field(default_factory=list)
    best_weights: list[np.ndarray] = dataclasses.field(default_factory=list)


def digest(dataset: Dataset, version: int) -> str:
    """As a run of that format version records it."""
    front_end = dataset.preprocessing
    rows = [(row.id, row.glosses, row.signer) for row in dataset.rows]
    total = hashlib.sha256(msgspec.json.encode([rows, dataset.lengths, untagged(front_end)]))
    for row, clip, length in zip(dataset.rows, dataset.clips, dataset.lengths, strict=True):
        middle = clip[np.array([length // 2])][0]
        if version == 1:  # which did not let the decoder shrink frames
            source = next(itertools.islice(front_end.source(row.clip), length // 2, None))
            if source.shape:
                middle = front_end.step()(dataclasses.replace(source, shape=None), row.clip.crop)
                if isinstance(clip, CachedClip):
                    middle = front_end.decode(np.frombuffer(front_end.encode(middle), np.uint8))
        total.update(middle.tobytes())
    return total.hexdigest()[:16]


def _identity(record: RunRecord) -> dict[str, object]:
    """Everything that decides a run's result."""
    settings = as_flat(record.settings)
    del settings["training.tensorboard"], settings["decoding.tune"]
    data = {f"the {split} data": value for split, value in record.data.items()}
    return settings | data | {"--init": record.init, "the backend": record.versions["backend"]}


def versions() -> dict[str, str]:
    backend = keras.backend.backend()
    found = {"keras_mltsf": keras_mltsf.__version__, "python": platform.python_version()}
    for name in ("keras", "numpy", backend):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found | {"backend": backend}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def record(self) -> RunRecord:
        return read_record(self.path / RECORD_FILE, "run", RunRecord)

    def resumes(self, wanted: RunRecord, overwrite: bool) -> bool:
        """Whether this very run lies here unfinished. Refuses to replace any other unasked.

        The data is compared only if `wanted` has its digests, so that this can be asked early.
        """
        self.claim()
        if not (self.path / RECORD_FILE).exists():
            return False
        found = self.record()
        old, new = _identity(found), _identity(wanted)
        changes = [
            f"{key} was {old.get(key, '')!r}, now {new[key]!r}"
            for key in new
            if old.get(key, "") != new[key]
        ]
        if found.finished and not overwrite:
            raise InputError(f"{self.path} holds a finished run; pass --overwrite to replace it")
        if changes and not overwrite:
            raise InputError(
                f"{self.path} holds an unfinished run that differs: {'; '.join(changes)}. "
                "Restore that to resume, or pass --overwrite to start again"
            )
        if found.finished or changes:
            self._outputs(found).claim_within(self.path, self._files(tensorboard=False))
        return not (found.finished or changes)

    def claim(self) -> None:
        outputs.Outputs("a run", overwrite=True).claim_folder(self.path, RECORD_FILE)

    def unfinished_version(self) -> int | None:
        """The format version in which the unfinished run here, if there is one, was begun."""
        if not (self.path / RECORD_FILE).is_file() or self.record().finished:
            return None
        return json.loads(read_text(self.path / RECORD_FILE))["format_version"]

    def with_its_defaults(self, settings: Settings) -> Settings:
        """A run from an earlier release goes on with its own values for all that is not given."""
        if self.unfinished_version() in (None, VERSIONS["run"]):
            return settings
        return changed(
            settings, differences(self.record().settings, settings) | differences(settings)
        )

    def _files(self, tensorboard: bool) -> list[Path]:
        logs = (self.path / LOG_FOLDER).glob("*/events.out.tfevents.*") if tensorboard else ()
        names = (CHECKPOINT_FILE, MODEL_FILE, HISTORY_FILE, SKIPPED_FILE)
        return [path for path in (*(self.path / name for name in names), *logs) if path.exists()]

    def _outputs(self, found: RunRecord) -> outputs.Outputs:
        guard = outputs.Outputs("a run", overwrite=True)
        files = self._files(found.settings.training.tensorboard)
        names = [path.relative_to(self.path).as_posix() for path in files]
        guard.adopt(self.path, found.written or dict.fromkeys(names, ""))
        return guard

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        lock = self.path / f"{PARTIAL}lock"
        try:
            held = filelock.FileLock(lock).acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"another process is training in {self.path}") from None
        with held:
            yield
        with contextlib.suppress(OSError):  # Windows cannot delete a file that is held
            lock.unlink()

    def start(self, record: RunRecord) -> None:
        if (self.path / RECORD_FILE).exists():
            self._outputs(self.record()).remove(self.path, self._files(tensorboard=True))
        write_record(self.path / RECORD_FILE, record)

    def finish(self) -> None:
        record, checkpoint = self.record(), self.path / CHECKPOINT_FILE
        files = set(self._files(record.settings.training.tensorboard)) - {checkpoint}
        written = {f.relative_to(self.path).as_posix(): outputs.digest(f) for f in sorted(files)}
        record = msgspec.structs.replace(record, finished=True, written=written)
        write_record(self.path / RECORD_FILE, record)
        checkpoint.unlink(missing_ok=True)

    def save_model(self, model: MLTSFNet) -> None:
        with atomic_file(self.path / MODEL_FILE) as partial:
            model.save(partial)

    def save_history(self, history: list[dict[str, float]]) -> None:
        write_table(
            self.path / HISTORY_FILE, list(history[0]), (list(row.values()) for row in history)
        )

    def save_progress(self, progress: Progress) -> None:
        arrays = {f"now.{i}": value for i, value in enumerate(progress.variables)}
        arrays |= {f"best.{i}": value for i, value in enumerate(progress.best_weights)}
        arrays["history"] = np.frombuffer(json.dumps(progress.history).encode(), np.uint8)
        with atomic_file(self.path / CHECKPOINT_FILE) as partial:
            partial.write_bytes(
                safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
            )

    def load_progress(self) -> Progress:
        path = self.path / CHECKPOINT_FILE
        if not path.exists():
            return Progress()
        try:
            arrays = safetensors.numpy.load_file(path)
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged ({error}); delete it to start again") from None

        def series(name: str) -> list[np.ndarray]:
            count = sum(key.startswith(f"{name}.") for key in arrays)
            return [arrays[f"{name}.{index}"] for index in range(count)]

        return Progress(json.loads(arrays["history"].tobytes()), series("now"), series("best"))
