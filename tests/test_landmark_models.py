"""Landmark features, composed sentences, and the presets `landmarks` and `auto`."""

import json
import shutil

import numpy as np
import pytest
from conftest import SMALL, STORED, mltsf, shared
from drawn_signer import SIGNS, body, sentences, signing, write_clips

import keras_mltsf
from keras_mltsf import Batches, Dataset, InputError, MLTSFNet, Recognizer, load_settings
from keras_mltsf.data import Clip, Row, read_manifest
from keras_mltsf.data.choosing import choose_preset
from keras_mltsf.data.frontends import Landmarks
from keras_mltsf.data.frontends.completing import Completer
from keras_mltsf.data.frontends.composing import Composer, Sign, without_idle_hand
from keras_mltsf.layers import LandmarkFeatures
from keras_mltsf.runtime.description import open_signature
from keras_mltsf.runtime.stream import preceding
from keras_mltsf.teaching.examples import FEATURE_GRAPH
from keras_mltsf.tracking.layout import HANDS, SHOULDERS, WRISTS, mirrored, nobody

CLIP = signing(["OPEN-CIRCLE", "POINT-RISE"])


def features(clip):
    return LandmarkFeatures()(clip[None].astype("float32"))[0].numpy()


def test_features_ignore_size_and_place_and_are_zero_at_rest():
    own = features(CLIP)
    np.testing.assert_allclose(features(640 * CLIP + (300, -20, 9)), own, atol=2e-3)
    assert not own[0].any() and not own[:, :94].any() and own[10, 94] == pytest.approx(1.2)
    np.testing.assert_allclose(
        np.abs(features(mirrored(CLIP))[:, :94]), np.abs(own[:, 94:]), atol=1e-4
    )
    assert not features(nobody(3)).any()


def test_the_shipped_graph_is_the_layer():
    frames = np.nan_to_num(CLIP)
    found = open_signature(FEATURE_GRAPH.read_bytes())(frame=frames, previous=preceding(frames))
    np.testing.assert_allclose(found["features"], features(CLIP), atol=1e-4)


def test_a_lost_hand_is_held_for_four_frames_and_a_lost_body_for_longer():
    completed = list(map(Completer(), [body((0.4, 0.5)), *nobody(6)]))
    assert [np.isfinite(row[HANDS[1]]).all() for row in completed] == [True] * 5 + [False] * 2
    np.testing.assert_array_equal(completed[-1][SHOULDERS], body()[SHOULDERS])


@pytest.mark.parametrize(
    ("lefts", "is_idle"),
    [
        ([(0.65, 0.72)] * 9, True),
        ([(0.35, 0.6)] * 9, False),  # a base under the signing hand
        ([(0.7, 0.45)] * 9, False),  # as high as it
        ([(0.6 + n / 30, 0.72) for n in range(9)], False),
    ],
)
def test_only_a_hand_that_holds_something_is_left_out_of_a_sign(lefts, is_idle):
    clip = np.array([body((0.3, 0.45), left) for left in lefts])
    kept = without_idle_hand(clip)
    assert np.isnan(kept[:, HANDS[0]]).all() == is_idle
    np.testing.assert_array_equal(kept[:, HANDS[1]], clip[:, HANDS[1]])


def test_composed_signs_are_joined_by_a_movement_that_is_labelled_blank():
    clips = [np.array([body(place)] * 12) for place in ((0.3, 0.4), (0.7, 0.6))]
    augment = load_settings("landmarks", noise=0).augment
    for seed in range(10):
        composer = Composer(augment, np.random.default_rng(seed))
        (first, _), (second, signs) = (composer.sign(Sign(clip.copy), 18) for clip in clips)
        path = np.concatenate([first, second])[:, WRISTS[1], 0]
        assert len(second) == 18 and 2 <= (~signs).sum() <= 6 and signs[6:].all()
        assert np.abs(np.diff(path)).max() < 0.65 * np.ptp(path)
        np.testing.assert_allclose(second[signs, WRISTS[1], 0], 2 / 3, atol=0.01)


def test_single_signs_are_taught_by_frame_and_sentences_by_ctc_in_one_batch(tmp_path):
    manifest = write_clips(tmp_path / "m.csv", [*SIGNS, *sentences(3)])
    data = Dataset(manifest, load_settings(**SMALL | {"min_epoch_steps": 4}))
    model = MLTSFNet.from_preset(data.settings, data.vocabulary)
    batches = Batches(data, model)
    inputs, targets = batches[0]
    assert model.card.decoding.entry_penalty == 4.5  # half of the glosses are single signs
    assert (targets["steps"] > 0).any() and targets["spans"].any()
    for steps, spans, length in zip(
        targets["steps"], targets["spans"], inputs["lengths"], strict=True
    ):
        unknown = np.arange(len(steps)) >= length // 2
        for first, count in spans:
            unknown[first : first + count] = True
        np.testing.assert_array_equal(steps == -1, unknown)
    model.compile("adam")
    losses = model.fit(batches, epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("landmarks")
    write_clips(folder / "train.csv", SIGNS * 2)
    write_clips(folder / "test.csv", [*sentences(9), "OPEN-WAVE OPEN-WAVE FIST-RISE"], seed=100)
    quick = ["--epochs", 4, "--set=min_epoch_steps=40"]
    return folder, mltsf("train", folder / "train.csv", "--out", folder / "run", *quick)


def test_auto_learns_sentences_from_single_signs_without_dev(trained):
    folder, done = trained
    assert "Picked the preset landmarks, as the clips are landmarks" in done.stderr
    assert " GB and 1 min" in done.stderr and "no WER is measured" in done.stdout
    model = keras_mltsf.load_model(folder / "run")
    test = Dataset(folder / "test.csv", preprocessing=model.card.preprocessing)
    assert model.card.method == "plain, network and templates, repeats kept"
    assert model.evaluate(Batches(test, model, training=False), return_dict=True)["wer"] == 0
    alone = Recognizer(model, beam=8)
    assert alone.card.templates is None
    right = [tuple(g.gloss for g in alone.transcribe(r.clip)) == r.glosses for r in test.rows]
    assert sum(right) >= 8


def test_every_build_of_a_landmark_model_gives_its_glosses_and_times(trained, tmp_path):
    folder = trained[0]
    summary = keras_mltsf.export(folder / "run", tmp_path, dev=folder / "test.csv")
    assert {result.wer for result in summary.results.values()} == {0}
    assert summary.results["int8"].delegates["frame_encoder.tflite"].fully_delegated
    clip = read_manifest(folder / "test.csv")[-1].clip
    model, build = (Recognizer(path) for path in (folder / "run", tmp_path / "float32"))
    pushed = [g for frame in np.load(clip.path) for g in build.push(frame)] + build.flush()
    assert [(g.gloss, g.start, g.end) for g in model.transcribe(clip)] == [
        (g.gloss, g.start, g.end) for g in pushed
    ]
    assert build.align(clip, [g.gloss for g in pushed]) == build.transcribe(clip)
    wave, rise = build.align(clip, ["OPEN-WAVE", "FIST-RISE"])
    assert wave.end == pytest.approx(pushed[1].end, abs=0.3) and rise.gloss == "FIST-RISE"
    with pytest.raises(InputError, match="not a build that `mltsf teach` wrote"):
        keras_mltsf.teach(None, tmp_path / "more", tmp_path / "int8")
    report = ["--report", tmp_path / "report.html", "--json"]
    assert (
        json.loads(mltsf("evaluate", folder / "run", folder / "test.csv", *report).stdout)["wer"]
        == 0
    )


def test_auto_keeps_an_existing_runs_preset(corpus, tmp_path, capsys):
    shutil.copytree(STORED / "run", tmp_path / "run")
    with pytest.raises(InputError, match="finished run"):
        keras_mltsf.train(corpus / "train.csv", None, tmp_path / "run", load_settings())
    assert "Picked the preset tiny, as the run in" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("hands", "count", "gpu", "preset"),
    [
        (True, 20, False, "landmarks"),
        (True, 20, True, "landmarks"),
        (True, 3000, False, "landmarks"),
        (True, 3000, True, "base"),
        (False, 20, False, "tiny"),
        (False, 20, True, "edge"),
    ],
)
def test_auto_picks_by_the_clips_and_the_machine(hands, count, gpu, preset, monkeypatch):
    monkeypatch.setattr(Landmarks, "landmarks", lambda *_: iter(CLIP if hands else nobody(30)))
    rows = [Row("a", Clip(STORED / "clip.mp4"), ("A", "B"))] * count
    assert choose_preset(rows, gpu)[0] == preset


def test_auto_is_not_misled_by_hands_that_the_tracker_imagines(tracker_files):
    for name, preset in (("grid-mouths", "tiny"), ("thai-signs", "landmarks")):
        assert choose_preset(read_manifest(shared(f"data/{name}/dev.csv"))[:4], False)[0] == preset


def test_auto_picks_tracks_for_other_arrays(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((20, 6)))
    assert choose_preset([Row("a", Clip(tmp_path / "a.npy"), ("A",))], False)[0] == "tracks"


@pytest.mark.parametrize(("model", "tolerance"), [("run", 1e-3), ("int8", 0.05), ("taught", 1e-3)])
def test_models_and_builds_of_format_version_2_still_open(model, tolerance):
    folder = STORED.with_name("v2")
    expected, recognizer = (
        json.loads((folder / "expected.json").read_text()),
        Recognizer(folder / model),
    )
    assert [g.gloss for g in recognizer.transcribe(folder / "clip.npy")] == expected["glosses"]
    found = np.exp(recognizer.log_probs(folder / "clip.npy")[0])
    np.testing.assert_allclose(found, expected[model], atol=tolerance)
