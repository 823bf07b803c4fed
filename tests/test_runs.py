import json
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import keras
import numpy as np
import pytest
from conftest import SMALL, SMALL_OPTIONS, STORED, mltsf

import keras_mltsf
from keras_mltsf import InputError, load_model, load_settings
from keras_mltsf.training import forecast
from keras_mltsf.training.distribution import explaining_memory
from keras_mltsf.training.run_folder import RunFolder

# Random choices in the backbone, and batches of several shapes, must resume too.
RESUMED = ["--set=gradient_share=0.5", "--set=pack_frames=0"]


def command(corpus, out):
    data = [corpus / "train.csv", "--dev", corpus / "dev.csv"]
    return ["train", *data, "--out", out, "--epochs", 6, *SMALL_OPTIONS, *RESUMED]


def history(run):
    return [line.split(",")[:4] for line in (run / "history.csv").read_text().split()]


@pytest.fixture(scope="module")
def unbroken(corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    done = mltsf(*command(corpus, out))
    return out, done


def test_a_run_keeps_its_record_and_prints_no_noise(unbroken, corpus):
    run, done = unbroken
    assert sorted(path.name for path in run.iterdir()) == ["history.csv", "model.keras", "run.json"]
    record = json.loads((run / "run.json").read_text())
    assert (
        record["finished"]
        and record["settings"]["training"]["epochs"] == 6
        and record["versions"]["keras"]
    )
    assert done.stdout.startswith("Dev WER") and len(done.stdout.splitlines()) == 1
    assert done.stderr.count("val_wer: ") == 7 and len(done.stderr.splitlines()) == 14
    # On so small a dev set, the epoch that is kept need not be the one with the lowest WER.
    best = float(history(run)[int(re.search(r"at epoch (\d+)", done.stdout)[1])][3])
    assert json.loads(mltsf("evaluate", run, corpus / "dev.csv", "--json").stdout)[
        "wer"
    ] == pytest.approx(best)


def test_a_killed_run_and_a_full_disk_end_like_an_unbroken_run(unbroken, corpus, tmp_path):
    args = command(corpus, tmp_path)

    def kill_when(ready):
        process = subprocess.Popen(
            [sys.executable, "-m", "keras_mltsf", *map(str, args)], stderr=subprocess.DEVNULL
        )
        while not ready() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
        assert process.wait() == -signal.SIGKILL

    kill_when((tmp_path / "run.json").exists)
    kill_when(lambda: (tmp_path / "history.csv").exists() and len(history(tmp_path)) > 2)

    settings = load_settings("tiny", **SMALL, epochs=7, gradient_share=0.5, pack_frames=0)
    with pytest.raises(InputError, match=r"training\.epochs was 6, now 7"):
        keras_mltsf.train(corpus / "train.csv", corpus / "dev.csv", tmp_path, settings)
    settings = load_settings("tiny", **SMALL, epochs=6, gradient_share=0.5, pack_frames=0)
    with pytest.raises(InputError, match="the train data was"):
        keras_mltsf.train(corpus / "dev.csv", corpus / "dev.csv", tmp_path, settings)

    checkpoint = (tmp_path / "checkpoint.safetensors").read_bytes()
    full = mltsf(
        *args, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30000,) * 2)
    )
    assert "File too large" in full.stderr
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == checkpoint

    assert "Resuming" in mltsf(*args).stderr
    assert history(tmp_path) == history(unbroken[0])
    for ours, theirs in zip(
        *(load_model(run).get_weights() for run in (tmp_path, unbroken[0])), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


def test_finished_foreign_and_busy_folders_are_left_alone(unbroken, corpus, tmp_path):
    def train(out, **options):
        settings = load_settings("tiny", **SMALL)
        keras_mltsf.train(corpus / "train.csv", corpus / "dev.csv", out, settings, **options)

    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="not ours"):
        train(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="finished run"):
        train(unbroken[0])
    with RunFolder(tmp_path / "busy").locked(), pytest.raises(InputError, match="another process"):
        train(tmp_path / "busy")
    assert (tmp_path / "thesis.txt").read_text() == "mine" and (
        unbroken[0] / "model.keras"
    ).exists()


def test_fine_tuning_skips_and_lists_a_clip_that_is_too_short(corpus, tmp_path, capsys):
    shutil.copytree(corpus, tmp_path / "data")
    with (tmp_path / "data" / "train.csv").open("a") as manifest:
        manifest.write(f"short,clips/dev-000.mp4,{'NEW ' * 30}\nidle,clips/dev-001.mp4,<none>\n")
    stored = RunFolder(STORED / "run").record().settings
    settings = keras_mltsf.settings.changed(
        stored, {"epochs": 1, "learning_rate": 1e-5, "min_epoch_steps": 1, "tensorboard": True}
    )
    best = keras_mltsf.train(
        tmp_path / "data" / "train.csv",
        corpus / "dev.csv",
        tmp_path / "run",
        settings,
        STORED / "run",
    )
    assert "train.csv, row 18: the label is too long" in capsys.readouterr().err
    assert (tmp_path / "run" / "skipped.csv").read_text().splitlines()[1].startswith("18,")
    assert list((tmp_path / "run" / "tensorboard").rglob("events.*"))
    assert best["val_wer"] < 30 and "NEW" in load_model(tmp_path / "run").vocabulary


def test_bad_clips_stop_training_before_anything_is_written(corpus, tmp_path):
    (tmp_path / "m.csv").write_text("id,path,glosses\na,gone.mp4,A\nb,m.csv,A\n")
    with pytest.raises(
        InputError, match=r"(?s)m.csv, row 2: .*gone.mp4: no such.*row 3: .*not a readable"
    ):
        keras_mltsf.train(
            tmp_path / "m.csv", corpus / "dev.csv", tmp_path / "run", load_settings("tiny")
        )
    assert not (tmp_path / "run").exists()


def test_running_out_of_memory_gives_advice():
    with pytest.raises(InputError, match="gradient_share"), explaining_memory():
        keras.ops.convert_to_numpy(keras.random.uniform((2**20, 2**20, 2**10)))


def test_the_lock_is_let_go_before_its_file_is_deleted(tmp_path, monkeypatch):
    """Windows cannot delete a file that is held."""
    unlink, free = Path.unlink, []

    def checking(path, missing_ok=False):
        monkeypatch.setattr(Path, "unlink", unlink)
        with filelock.FileLock(path, timeout=0):
            free.append(path.name)
        unlink(path, missing_ok=True)

    with RunFolder(tmp_path / "run").locked():
        monkeypatch.setattr(Path, "unlink", checking)
    assert free == [".partial-lock"] and not any((tmp_path / "run").iterdir())


def test_a_run_that_cannot_fit_the_memory_is_refused_before_it_starts(
    corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(forecast, "machine_gigabytes", lambda: 1.5)
    with pytest.raises(InputError, match=r"needs about \d.\d GB.*has 1.5; try"):
        keras_mltsf.train(
            corpus / "dev.csv", None, tmp_path / "run", load_settings("paper", epochs=1)
        )
    assert not (tmp_path / "run").exists()
