import json
import runpy
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import ROOT, SMALL, STORED, mltsf, randomise, run
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_mltsf
from keras_mltsf import InputError, MLTSFNet, Recognizer, load_model
from keras_mltsf.data import Clip, read_manifest
from keras_mltsf.data.frontends import Landmarks, Pixels, Tracks
from keras_mltsf.data.reading import resampled_frames
from keras_mltsf.exporting import builds, tflite
from keras_mltsf.exporting.delegates import delegation
from keras_mltsf.exporting.verification import MAX_DRIFT, build_runner
from keras_mltsf.runtime.build import LiteRTNetwork
from keras_mltsf.runtime.stream import preceding

BUILDS = ("float32", "float16", "dynamic", "int8")


@pytest.fixture(scope="module")
def exported(corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("export")
    data = ["--train", corpus / "train.csv", "--dev", corpus / "dev.csv"]
    return out, mltsf("export", STORED / "run", "--out", out, *data)


@pytest.fixture(scope="module")
def model():
    return load_model(STORED / "run")


def test_export_prints_its_table_and_no_noise(exported):
    out, done = exported
    assert all(line.startswith("Converting: ") for line in done.stderr.splitlines())
    assert [line.split()[0] for line in done.stdout.splitlines()[1:7]] == [
        "keras",
        "saved_model",
        *BUILDS,
    ]
    results = json.loads((out / "export.json").read_text())["results"]
    assert results["int8"]["bytes"] < results["float16"]["bytes"] < results["float32"]["bytes"]


@settings(max_examples=12)
@given(length=st.integers(1, 60))
def test_the_float32_build_and_the_saved_model_equal_keras_at_every_step(exported, model, length):
    frames = (
        np.random.default_rng(length)
        .integers(0, 256, (length, 4, 4, 3), "uint8")
        .repeat(9, 1)
        .repeat(9, 2)
    )
    expected = model(frames[None])["log_probs"][0].numpy()
    np.testing.assert_allclose(
        build_runner(LiteRTNetwork(exported[0] / "float32"))(frames), expected, atol=1e-3
    )
    if length % 3 == 1:
        serve = tf.saved_model.load(exported[0] / "saved_model").signatures["serving_default"]
        padded = np.pad(frames, ((0, 5), (0, 0), (0, 0), (0, 0)))[None]
        served = serve(frames=tf.constant(padded), lengths=tf.constant([length]))
        np.testing.assert_allclose(
            served["log_probs"][0, : served["lengths"][0]], expected, atol=1e-3
        )


@pytest.mark.parametrize("build", BUILDS)
def test_litert_benchmark_runs_every_file_and_delegates_the_encoder(exported, build):
    tool = [Path(sys.executable).with_name("litert-benchmark"), "--num_runs", 2, "--model"]
    run(*tool, exported[0] / build / "frame_encoder.tflite", "--require_full_delegation")
    run(*tool, exported[0] / build / "sequence_step.tflite")
    for file in (exported[0] / build).glob("*.tflite"):
        assert not {"CUSTOM", "WHILE"} & {op.name for op in tflite.operators(file.read_bytes())}
    assert not delegation(exported[0] / build / "frame_encoder.tflite").not_gpu


def test_int8_keeps_faint_motion(exported):
    exact, small = (LiteRTNetwork(exported[0] / build) for build in ("float32", "int8"))
    still = exact.card.preprocessing.centre(
        np.stack(list(exact.card.preprocessing.read(Clip(STORED / "clip.mp4"))))
    )
    before = (still.astype(int) - 4).clip(0).astype("uint8")  # 16 levels in the motion channel
    wanted, got = (net.encode(still, before) - net.encode(still, still) for net in (exact, small))
    assert np.linalg.norm(got - wanted) < 0.4 * np.linalg.norm(wanted)


def test_a_client_written_from_the_description_agrees(exported, corpus):
    build = exported[0] / "int8"
    assert (
        "match the vectors" in run(sys.executable, ROOT / "export" / "port_check.py", build).stdout
    )
    client = runpy.run_path(ROOT / "export" / "port_check.py")["Client"](build)
    for row in read_manifest(corpus / "dev.csv"):
        glosses = client.glosses(frame.load() for frame in resampled_frames(row.clip, 25))
        assert glosses and glosses == [
            gloss.gloss for gloss in Recognizer(build).transcribe(row.clip)
        ]


def test_a_wrong_build_fails_and_leaves_nothing(corpus, tmp_path, monkeypatch):
    honest = MLTSFNet.stream_step
    monkeypatch.setattr(MLTSFNet, "stream_step", lambda self, x, *rest: honest(self, -x, *rest))
    with pytest.raises(InputError, match="float32 is wrong"):
        keras_mltsf.export(STORED / "run", tmp_path, ["float32"], dev=corpus / "dev.csv")
    assert not list(tmp_path.iterdir())


def test_another_models_export_and_models_that_cannot_stream_are_refused(exported, tmp_path):
    MLTSFNet.from_preset("tiny", "AB", **SMALL).save(tmp_path / "other.keras")
    with pytest.raises(InputError, match="--overwrite"):
        keras_mltsf.export(tmp_path / "other.keras", exported[0])
    with pytest.raises(InputError, match="--train"):
        keras_mltsf.export(tmp_path / "other.keras", tmp_path / "out")
    MLTSFNet.from_preset("tiny", "AB", **SMALL, selector="global").save(tmp_path / "global.keras")
    with pytest.raises(InputError, match="cannot stream: the global selector"):
        keras_mltsf.export(tmp_path / "global.keras", tmp_path / "out")


@pytest.mark.parametrize("preset", [*keras_mltsf.settings.PRESETS, "own backbone"])
def test_every_preset_streams_as_a_delegated_int8_build(preset, tmp_path):
    keras.utils.set_random_seed(0)
    options = {"gloss_widths": [8, 8, 8], "features": 8, "weights": ""}
    front_ends = {"tracks": Tracks(mean=(100,) * 5, scale=(50,) * 5), "landmarks": Landmarks()}
    preprocessing = front_ends.get(preset, Pixels(25, 64, 64))
    if preset == "own backbone":
        layers = [
            keras.Input((64, 64, 3)),
            keras.layers.Rescaling(1 / 255),
            keras.layers.Conv2D(6, 3),
        ]
        preset, options = "tiny", options | {"backbone": keras.Sequential(layers)}
    model = MLTSFNet.from_preset(preset, "ABC", preprocessing, **options)
    randomise(model.gloss_encoder)
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (21, *preprocessing.frame_shape)).astype(preprocessing.dtype)
    if preprocessing.int8_activations:  # blocks, as a backbone would average noise away
        frames = frames[:, :2, :2].repeat(32, 1).repeat(32, 2)
    for weight in model.frame_encoder.backbone.weights:
        if weight.name == "beta":  # with half of its units off, a deep random network is chaotic
            weight.assign(weight + 2)
    encoder = model.frame_encoder
    parts = [*getattr(encoder.backbone, "layers", ()), *getattr(encoder.backbone, "norms", ())]
    for layer in (*parts, encoder.norm):
        layer.momentum = 0.0
    encoder(frames[None], training=True)  # for batch statistics that fit these frames
    names = ["frame", "previous"] if model.frame_encoder.motion else ["frame"]
    pairs = [
        dict(zip(names, frames[[n, max(n - 1, 0)], None].astype("float32"), strict=False))
        for n in range(len(frames))
    ]
    samples = (lambda: pairs) if preprocessing.int8_activations else None
    exact, small = builds.write_builds(model, tmp_path, ["float32", "int8"], samples)
    expected = model(frames[None])["log_probs"][0].numpy()
    np.testing.assert_allclose(build_runner(LiteRTNetwork(exact))(frames), expected, atol=1e-3)
    wanted, got = (LiteRTNetwork(b).encode(frames, preceding(frames)) for b in (exact, small))
    assert np.corrcoef(*((x - x.mean(0)).ravel() for x in (wanted, got)))[0, 1] > 0.9
    moved = np.abs(np.exp(build_runner(LiteRTNetwork(small))(frames)) - np.exp(expected))
    assert moved.sum(-1).mean() / 2 < MAX_DRIFT["int8"]
    for build in (exact, small):
        found = delegation(build / "frame_encoder.tflite")
        assert found.fully_delegated and bool(found.not_gpu) == (preset == "landmarks")


def test_benchmark_counts_the_same_work_for_a_model_and_its_build(exported, model):
    run_, build = (
        json.loads(mltsf("benchmark", m, "--json").stdout)
        for m in (STORED / "run", exported[0] / "int8")
    )
    assert run_["parameters"] == build["parameters"] == model.count_params()
    assert run_["lookahead_frames"] == build["lookahead_frames"]
    sides, convs = (18, 9, 5), model.frame_encoder.backbone.convs
    backbone = sum(
        side**2 * np.prod(conv.kernel.shape) for side, conv in zip(sides, convs, strict=True)
    )
    input_stage = 36**2 // 4 * (24 * 16 + 2 * 16 * 16)  # motion and scaling, four pixels a row
    encoder = input_stage + backbone
    assert encoder < run_["macs_per_frame"] == build["macs_per_frame"] < 1.1 * encoder
    assert build["fps"] > 0 and build["latency_ms_p99"] >= build["latency_ms_p50"] > 0


def test_the_export_script(corpus, tmp_path):
    shutil.copytree(STORED / "run", tmp_path / "run")
    record = json.loads((STORED / "run" / "run.json").read_text())
    record |= {split: str(corpus / f"{split}.csv") for split in ("train", "dev")}
    (tmp_path / "run" / "run.json").write_text(json.dumps(record))
    done = run(
        sys.executable, ROOT / "export" / "export_model.py", tmp_path / "run", tmp_path / "out"
    )
    assert "int8: WER" in done.stdout and (tmp_path / "out" / "int8" / "build.json").exists()
