"""Where a run's files lie. Needs no Keras."""

from pathlib import Path

from keras_mltsf.files import StrPath

MODEL_FILE = "model.keras"
RECORD_FILE = "run.json"
HISTORY_FILE = "history.csv"
SKIPPED_FILE = "skipped.csv"
CHECKPOINT_FILE = "checkpoint.safetensors"
LOG_FOLDER = "tensorboard"


def model_file(model: StrPath) -> Path:
    """The `.keras` file of a model that is named by that file or by its run folder."""
    return Path(model) / MODEL_FILE if Path(model).is_dir() else Path(model)
