"""Models learn from scratch, and a run says what it did."""

import json
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from conftest import SMALL, STORED, mltsf

import keras_mltsf
from keras_mltsf import MLTSFNet, Recognizer, load_model, load_settings
from keras_mltsf.data import read_manifest
from keras_mltsf.data.frontends import Tracks
from keras_mltsf.data.synthetic import GLOSSES, perform
from keras_mltsf.data.writing import write_video
from keras_mltsf.decoding.scoring import wer
from keras_mltsf.runtime.evaluation import hypotheses, score_rows
from keras_mltsf.settings import flatten, name_of
from keras_mltsf.training.run_folder import Progress
from keras_mltsf.training.runner import _Keeper

MIDDLING = {"features": 32, "gloss_widths": [32, 32, 32], "context_units": 16, "region_sizes": [3]}


@pytest.fixture(scope="module")
def tracks(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("tracks"), np.random.default_rng(0)
    for split, count in (("train", 80), ("dev", 10), ("test", 20)):
        lines = ["id,path,glosses"]
        for number in range(count):
            sentence = rng.choice(GLOSSES, 3, replace=False)
            np.save(folder / f"{split}{number}", 100 * perform(sentence, rng))
            lines.append(f"{number},{split}{number}.npy,{' '.join(sentence)}")
        (folder / f"{split}.csv").write_text("\n".join(lines))
    return folder


def test_tracks_learn_from_scratch_and_their_int8_build_reads_new_sentences(tracks, tmp_path):
    settings = load_settings(**MIDDLING, epochs=8, dropout=0.1, pack_frames=128, lm_weight=0.7)
    best = keras_mltsf.train(tracks / "train.csv", tracks / "dev.csv", tmp_path / "run", settings)
    summary = keras_mltsf.export(tmp_path / "run", tmp_path / "builds", ["int8"])
    recognizer, rows = Recognizer(tmp_path / "builds" / "int8"), read_manifest(tracks / "test.csv")
    assert wer(score_rows(rows, hypotheses(recognizer, rows), "plain")) <= 5
    assert best["val_wer"] == summary.keras_wer and not summary.warning
    assert recognizer.card.decoding.lm_weight == 0.7  # given, so not tuned


def test_left_and_right_are_both_learned_and_the_other_hand_still_reads(tmp_path):
    def bar(path, columns, rows):
        frames = np.full((len(columns), 48, 48, 3), 60, np.uint8)
        for frame, column, row in zip(frames, columns, rows, strict=True):
            frame[row : row + 10, column : column + 10] = 230
        write_video(tmp_path / path, frames)
        return tmp_path / path

    way, still = range(3, 36, 2), np.full(17, 19)
    clips = {"RIGHT": (way, still), "LEFT": (way[::-1], still), "DOWN": (still - 14, way)}
    lines = [f"{gloss},{bar(f'{gloss}.mp4', *path).name},{gloss}" for gloss, path in clips.items()]
    (tmp_path / "m.csv").write_text("\n".join(["id,path,glosses", *lines]))
    small = MIDDLING | {"backbone_widths": [8, 16], "resize": 24, "size": 22, "learning_rate": 4e-3}
    keras_mltsf.train(
        tmp_path / "m.csv", None, tmp_path / "run", load_settings("tiny", **small, epochs=12)
    )
    recognizer = Recognizer(tmp_path / "run")
    bar("mirrored.mp4", still + 14, way)
    for name, gloss in (*zip(clips, clips, strict=True), ("mirrored", "DOWN")):
        (found,) = recognizer.transcribe(tmp_path / f"{name}.mp4")
        assert found.gloss == gloss and found.confidence > 0.75


def test_the_curriculum_is_that_of_a_plain_run_however_fit_is_called(tmp_path):
    x, y = np.zeros((1, 12, 1), "float32"), np.int32([[1]])

    def states(*calls):
        model, seen = MLTSFNet.from_preset("tracks", "A", Tracks(), region_sizes=[], epochs=8), []
        model.compile("adam")

        def look(epoch, logs):
            seen.append((*model.stages.numpy(), float(model.context.strength.numpy())))
            model.stop_training = len(seen) == 8

        for epochs in calls:
            model.fit(
                x,
                y,
                epochs=epochs,
                verbose=0,
                callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=look)],
            )
        model.save(tmp_path / "m.keras")
        assert load_model(tmp_path / "m.keras").epochs_done == 8
        return seen

    plain = states(8)
    assert plain[1] == (1, 0, 0) and plain[2] == (2, 1, 1)
    assert states(1000) == states(*[1] * 8) == plain


def test_no_epoch_under_the_label_prior_is_the_best():
    model = MLTSFNet.from_preset("tracks", "A", Tracks(), **SMALL, epochs=10)
    history = [
        {"epoch": n, "val_wer": wer, "val_loss": 1} for n, wer in enumerate([97, 98, 100, 99], 1)
    ]
    rank = _Keeper(None, Progress(), model, None, None).rank
    assert min(history, key=rank)["epoch"] == 4 and min(history[:2], key=rank)["epoch"] == 2


@pytest.mark.parametrize(("glosses", "early_wer", "kept"), [(32, 3, 8), (32, 0, 2), (320, 3, 2)])
def test_on_a_small_dev_set_an_early_epoch_must_lead_clearly(glosses, early_wer, kept):
    model = MLTSFNet.from_preset("tracks", "A", Tracks(), **SMALL, epochs=8, prior_weight=0)
    dev = SimpleNamespace(dataset=SimpleNamespace(gloss_count=glosses))
    wers = [30, early_wer, 20, 20, 20, 20, 16, 13]
    history = [{"epoch": n, "val_wer": wer, "val_loss": 1} for n, wer in enumerate(wers, 1)]
    assert min(history, key=_Keeper(None, Progress(), model, None, dev).rank)["epoch"] == kept


def test_a_useless_and_an_unfinished_run_are_called_so(tracks, tmp_path):
    run, idle = (
        tmp_path / "run",
        ["--epochs=1", "--set=min_epoch_steps=1", "--set=learning_rate=1e-9"],
    )
    assert (
        "learned next to nothing" in mltsf("train", tracks / "dev.csv", "--out", run, *idle).stdout
    )
    model = load_model(run)
    model.classifier.bias.assign(np.eye(len(model.vocabulary) + 1)[0] * 99)
    model.save(run / "model.keras")
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"finished": False}))
    for args in (
        ["evaluate", run, tracks / "dev.csv"],
        ["export", run, "--out", tmp_path / "x", "--quantize=none"],
    ):
        said = mltsf(*args).stderr
        assert "is unfinished" in said and "emits no gloss at all" in said


def test_fine_tuning_takes_the_architecture_and_names_the_dropped_glosses(tmp_path, capsys):
    (tmp_path / "m.csv").write_text(f"id,path,glosses\na,{STORED / 'clip.mp4'},FIST-CIRCLE NEW\n")
    source = load_model(STORED / "run")
    settings = load_settings("paper", epochs=1)
    keras_mltsf.train(tmp_path / "m.csv", None, tmp_path / "run", settings, STORED / "run")
    said, tuned = capsys.readouterr().err, load_model(tmp_path / "run").settings.model
    assert "Dropping 11 glosses of the starting model that these clips lack: FIST-RISE" in said
    assert tuned == source.settings.model and tuned.fusion.residual


def test_an_unfinished_run_of_format_version_1_goes_on_as_it_began(corpus, tmp_path):
    old = {"mirror_pairs": False, "frame_signer": False}
    manifest = corpus / "dev.csv"
    keras_mltsf.train(manifest, None, tmp_path, load_settings("tiny", **SMALL, **old, epochs=1))
    record = json.loads((tmp_path / "run.json").read_text())
    released = json.loads((STORED / "run" / "run.json").read_text())["settings"]
    values = {name_of(key): value for key, value in flatten(record["settings"]).items()}
    record["settings"] = {"preset": released.pop("preset")} | {
        section: {name: values[name] for name in names} for section, names in released.items()
    }
    del record["written"]
    (tmp_path / "run.json").write_text(
        json.dumps(record | {"format_version": 1, "finished": False})
    )
    keras_mltsf.train(manifest, None, tmp_path, load_settings(**SMALL, epochs=1))
    assert load_model(tmp_path).mirror_pairs is None
