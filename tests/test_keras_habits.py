"""What a Keras user expects to work."""

import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import SMALL, STORED, run

import keras_mltsf
from keras_mltsf import Batches, Dataset, InputError, MLTSFNet, Recognizer, load_settings
from keras_mltsf.models import light_convolutions
from keras_mltsf.registration import CLASSES
from keras_mltsf.training import distribution

MODEL = STORED / "run" / "model.keras"


@pytest.mark.parametrize("imports", ["keras_mltsf, keras", "keras, keras_mltsf"])
def test_keras_loads_a_model_after_the_plain_import(imports):
    code = f"import {imports}; m = keras.saving.load_model({str(MODEL)!r})"
    code += "; print(type(m).__name__, isinstance(m.fusion, keras_mltsf.layers.MLTSF))"
    assert run(sys.executable, "-c", code).stdout.split() == ["MLTSFNet", "True"]


def test_every_stored_class_has_a_stand_in():
    known = keras.saving.get_custom_objects()
    ours = {name: own for name, own in known.items() if name.startswith("keras_mltsf>")}
    assert {name.split(">")[1] for name in ours} == set(CLASSES)
    assert all(isinstance(own, type) for own in ours.values())


def test_tf_data_gets_the_wer_of_the_same_clips_as_batches_and_one_callback_will_do(corpus):
    model = keras_mltsf.load_model(MODEL)
    model.compile(keras.optimizers.SGD(0.0))
    dev = Dataset(corpus / "dev.csv", "tiny", model.card.preprocessing)
    dev.rows[0] = dev.rows[1]  # so that some glosses are wrong
    clips = [
        ({"frames": dev.frames(n), "lengths": dev.lengths[n]}, model.vocabulary.encode(row.glosses))
        for n, row in enumerate(dev.rows)
    ]
    frames = tf.TensorSpec((None, *model.card.preprocessing.frame_shape), "uint8")
    inputs = {"frames": frames, "lengths": tf.TensorSpec((), "int32")}
    signature = inputs, tf.TensorSpec((None,), "int32")
    data = tf.data.Dataset.from_generator(lambda: clips, output_signature=signature).padded_batch(3)
    wanted = model.evaluate(Batches(dev, model, training=False), return_dict=True)
    assert model.evaluate(data, return_dict=True) == pytest.approx(wanted, rel=1e-3)
    assert wanted["wer"] > 0
    logs = []
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, own: logs.append(own))
    model.fit(data, validation_data=data, callbacks=callback, verbose=0)
    assert sorted(logs[0]) == ["loss", "val_loss", "val_wer"]


def test_train_takes_callbacks_and_a_backbone_that_stays_frozen(corpus, tmp_path):
    layers = [keras.layers.Conv2D(4, 5, 4), keras.layers.BatchNormalization()]
    backbone = keras.Sequential([keras.Input((None, None, 3)), *layers], trainable=False)
    before, seen = backbone.get_weights(), []

    class Stop(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            seen.append(logs["val_wer"])
            self.model.stop_training = True

    manifests = corpus / "train.csv", corpus / "dev.csv"
    settings = load_settings("tiny", **SMALL, epochs=3)
    keras_mltsf.train(*manifests, tmp_path / "run", settings, callbacks=Stop(), backbone=backbone)
    kept = keras_mltsf.load_model(tmp_path / "run").frame_encoder.backbone
    assert len(seen) == 1 and not kept.trainable
    assert all(map(np.array_equal, kept.get_weights(), before))
    for preset, cause in (("tinny", "unknown preset"), (None, "needs a named preset")):
        with pytest.raises(InputError, match=cause):
            keras_mltsf.train(*manifests, tmp_path / "other", preset, backbone=backbone)


def test_a_presets_backbone_stays_frozen_when_it_is_saved(tmp_path):
    model = MLTSFNet.from_preset("tiny", "AB", **SMALL)
    model.frame_encoder.backbone.trainable = False
    model.save(tmp_path / "m.keras")
    loaded = keras_mltsf.load_model(tmp_path / "m.keras")
    assert len(loaded.trainable_weights) == len(model.trainable_weights)
    assert not loaded.frame_encoder.backbone.trainable_weights


def test_a_model_object_is_exported(corpus, tmp_path):
    model = keras_mltsf.load_model(MODEL)
    with pytest.raises(InputError, match="give `train`"):
        keras_mltsf.export(model, tmp_path / "out", dev=corpus / "dev.csv")
    summary = keras_mltsf.export(model, tmp_path / "out", ["float32"], train=corpus / "dev.csv")
    found = Recognizer(tmp_path / "out" / "float32").transcribe(STORED / "clip.mp4")
    assert summary.split == "training" and found[0].gloss == "FIST-CIRCLE"


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
def test_a_gpu_that_cannot_be_used_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(distribution, "gpus", list)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert not distribution.idle_gpu()
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU 0: NVIDIA T4\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert "could not load CUDA" in distribution.idle_gpu()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not distribution.idle_gpu()


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (5, 1)])
def test_the_depthwise_convolution_for_a_gpu_is_the_same_function(size, stride, monkeypatch):
    layer = light_convolutions.Depthwise(
        size, stride, "same" if stride == 1 else "valid", use_bias=False
    )
    x = np.random.default_rng(0).random((2, 9, 9, 4), "float32")
    wanted = layer(x, training=True)
    monkeypatch.setattr(light_convolutions, "on_a_tensorflow_gpu", lambda: True)
    monkeypatch.setattr(keras.layers.DepthwiseConv2D, "call", None)
    np.testing.assert_allclose(layer(x, training=True), wanted, atol=1e-5)
