import functools
import json
import zipfile

import keras
import numpy as np
import pytest
import safetensors.numpy
import timm_features
from conftest import SMALL, randomise
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import ops

from keras_mltsf import InputError, MLTSFNet, Recognizer, load_model
from keras_mltsf.data.frontends import Pixels
from keras_mltsf.decoding.alignment import best_path, log_likelihood
from keras_mltsf.losses import Targets, best_paths, ctc_loss, enhancement_loss
from keras_mltsf.models import image_models
from keras_mltsf.models.loading import transfer_weights
from keras_mltsf.models.pretrained import load_timm_weights
from keras_mltsf.runtime.stream import Stream

numpy = ops.convert_to_numpy
VARIANTS = {
    "tiny": {},
    "printed": {
        "padding": "zeros",
        "residual": False,
        "motion": False,
        "context_units": 0,
        "similarity": "dot",
    },
    "stride 2": {"stride": 2, "region_sizes": [5], "pooling": "mean", "positions": False},
    "stride 1": {
        "stride": 1,
        "selector": "centre",
        "convolutions": False,
        "aggregation": "average",
    },
    "no fusion": {"region_sizes": []},
    "attention": {"fuser": "attention"},
    "global": {"selector": "global"},
}


@functools.cache
def recognizer(variant):
    options = SMALL | {"resize": 8, "size": 8} | VARIANTS[variant]
    model = randomise(MLTSFNet.from_preset("tiny", "ABC", **options))
    model.frame_encoder.norm.variance.assign(np.full(8, 1e-3))  # far from ties
    return Recognizer(model)


def clip_of(length, seed=0):
    rng = np.random.default_rng([length, seed])
    return rng.integers(0, 256, (length, 2, 2, 3), dtype="uint8").repeat(4, 1).repeat(4, 2)


def padded_outputs(model, clips, filler=0):
    frames = np.full((3, 72, 8, 8, 3), filler, "uint8")
    for row, clip in zip(frames, clips, strict=False):
        row[: len(clip)] = clip
    lengths = np.int32([len(clip) for clip in clips] + [0] * (3 - len(clips)))
    outputs = model.predict_on_batch({"frames": frames, "lengths": lengths})
    return [row[:n] for row, n in zip(outputs["log_probs"], outputs["lengths"], strict=True)]


@pytest.mark.parametrize("variant", VARIANTS)
@settings(max_examples=5)
@given(lengths=st.lists(st.integers(1, 70), min_size=3, max_size=3), filler=st.integers(0, 255))
def test_padding_and_companions_change_nothing(variant, lengths, filler):
    model, clips = recognizer(variant).network.model, [clip_of(n, i) for i, n in enumerate(lengths)]
    alone = numpy(model(clips[1][None])["log_probs"])[0]
    assert len(alone) == -(-lengths[1] // model.card.stride)
    np.testing.assert_allclose(padded_outputs(model, clips, filler)[1], alone, rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("variant", VARIANTS)
@settings(max_examples=15)
@given(length=st.integers(1, 70), cuts=st.sets(st.integers(1, 69)))
def test_the_stream_equals_the_whole_clip_at_every_step(variant, length, cuts):
    network, clip = recognizer(variant).network, clip_of(length)
    stream = Stream(network)
    steps = [stream.push(part) for part in np.split(clip, sorted(c for c in cuts if c < length))]
    streamed = np.concatenate([*steps, stream.flush()])
    np.testing.assert_allclose(
        streamed, padded_outputs(network.model, [clip])[0], rtol=1e-4, atol=2e-4
    )


@pytest.mark.parametrize("variant", ["tiny", "stride 2", "stride 1", "no fusion"])
def test_the_stated_lookahead_is_the_longest_wait(variant):
    network = recognizer(variant).network
    stream, waits = Stream(network), []
    for number, frame in enumerate(clip_of(50)):
        for _ in stream.push(frame[None]):
            waits.append(number - len(waits) * network.card.stride)
    assert max(waits) == network.lookahead_frames


def test_the_paper_preset_has_the_printed_size():
    model = MLTSFNet.from_preset("paper", map(str, range(1295)), enhancement_weight=0)
    assert sum(np.prod(w.shape) for w in model.trainable_weights) == pytest.approx(
        16.59e6, rel=2e-3
    )
    assert Recognizer(model).network.lookahead_frames == 31


def test_a_saved_model_keeps_its_card_and_its_own_backbone(tmp_path):
    image_model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(5, 3)])
    preprocessing = Pixels(30, 10, 8, aspect=0.8)
    model = MLTSFNet.from_preset(
        "tiny", ["NA", "ÜBER"], preprocessing, image_model, **SMALL, merge_repeats=True
    )
    randomise(model).save(tmp_path / "m.keras")
    loaded, clip = load_model(tmp_path / "m.keras"), clip_of(9)[None]
    assert loaded.card == model.card and loaded.card.decoding.merge_repeats
    np.testing.assert_allclose(
        numpy(loaded(clip)["log_probs"]), numpy(model(clip)["log_probs"]), atol=1e-5
    )


def test_newer_damaged_and_code_carrying_models_are_refused(tmp_path):
    recognizer("tiny").network.model.save(tmp_path / "m.keras")
    with (
        zipfile.ZipFile(tmp_path / "m.keras") as old,
        zipfile.ZipFile(tmp_path / "new.keras", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b'"format_version": 3', b'"format_version": 4')
            )
    (tmp_path / "cut.keras").write_bytes((tmp_path / "m.keras").read_bytes()[:5000])
    code = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Lambda(lambda x: x + 1)])
    MLTSFNet.from_preset("tiny", "AB", Pixels(25, 8, 8), code, **SMALL).save(
        tmp_path / "code.keras"
    )
    for name, cause in (("new", "format version 4"), ("cut", "cut.keras"), ("code", "(?i)lambda")):
        with pytest.raises(InputError, match=cause):
            load_model(tmp_path / f"{name}.keras")


def test_fine_tuning_keeps_the_rows_of_shared_glosses():
    source = recognizer("tiny").network.model
    target = MLTSFNet.from_preset("tiny", "CXA", source.card.preprocessing, **SMALL)
    transfer_weights(source, target)
    old, new = (numpy(model(clip_of(12)[None])["log_probs"])[0] for model in (source, target))
    np.testing.assert_allclose(new[:, [1, 3]] - new[:, :1], old[:, [3, 1]] - old[:, :1], atol=1e-4)
    with pytest.raises(InputError, match="other layers"):
        transfer_weights(source, recognizer("no fusion").network.model)


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv2", "mobilenetv4"])
def test_ported_backbones_give_timms_features(name, tmp_path):
    fixture = json.loads(timm_features.FIXTURE.read_text())[name]
    weights = timm_features.seeded_weights(fixture["shapes"])
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    backbone = getattr(image_models, name)(70, channels=4)
    load_timm_weights(backbone, str(tmp_path))
    images = np.concatenate([timm_features.IMAGES, timm_features.IMAGES[..., :1]], -1)
    features = numpy(backbone(images)).mean((1, 2))[0]
    np.testing.assert_allclose(features, fixture["features"], atol=1e-4, rtol=1e-4)
    assert np.abs(numpy(backbone(255 - images)).mean((1, 2))[0] - features).max() > 1e-3


LABELS = np.int32([[1, 1, 2], [3, 0, 0], [0, 0, 0], [2, 3, 2]])
LENGTHS = np.int32([7, 3, 4, 3])
LOG_PROBS = np.log(np.random.default_rng(1).dirichlet(np.ones(4), (4, 7))).astype("float32")
EACH = [(p[:n], label[label > 0]) for p, label, n in zip(LOG_PROBS, LABELS, LENGTHS, strict=True)]


def clips_of(labels, lengths):
    return Targets(
        ops.convert_to_tensor(np.int32(labels)), ops.convert_to_tensor(np.int32(lengths))
    )


def test_ctc_counts_true_lengths_and_no_label_that_cannot_fit():
    expected = [-log_likelihood(*clip) for clip in EACH]
    logits = ops.convert_to_tensor(LOG_PROBS)
    assert float(ctc_loss(clips_of(LABELS, LENGTHS), [logits])[0]) == pytest.approx(
        np.mean(expected), rel=1e-4
    )
    unfit = clips_of([*LABELS[:3], [9, 0, 0]], [3, *LENGTHS[1:]])
    assert float(ctc_loss(unfit, [logits])[0]) == pytest.approx(np.mean(expected[1:3]), rel=1e-4)


def test_packed_clips_have_the_loss_of_separate_ones():
    row = ops.convert_to_tensor(np.concatenate([p for p, _ in EACH])[None])
    spans = np.int32([[[0, 7], [7, 3], [10, 4], [14, 3], [0, 0]]])
    clips = Targets.of(
        {"labels": np.pad(LABELS, ((0, 1), (0, 0)))[None], "spans": spans}, row, None
    )
    expected = np.mean([-log_likelihood(*clip) for clip in EACH])
    assert float(ctc_loss(clips, [row])[0]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="uses a gradient tape")
def test_the_label_prior_takes_the_blanks_head_start_away():
    import tensorflow as tf

    def share_of_gloss(weight):
        log_probs = tf.Variable(np.log(np.float32([[[0.9, 0.1]] * 5])))
        with tf.GradientTape() as tape:
            (loss,) = ctc_loss(clips_of([[1]], [5]), [ops.log_softmax(log_probs)], weight)
        return 0.1 - tape.gradient(loss, log_probs).numpy()[0, :, 1]

    # With the whole prior divided out, the 15 paths that spell one gloss are equally likely.
    np.testing.assert_allclose(share_of_gloss(1.0), np.array([5, 8, 9, 8, 5]) / 15, atol=1e-3)
    assert share_of_gloss(0.0).max() < 0.3


def test_enhancement_aims_at_the_best_path_and_weighs_blanks_down():
    clips, log_probs = clips_of(LABELS, LENGTHS), ops.convert_to_tensor(LOG_PROBS)
    paths, expected = numpy(best_paths(log_probs, clips.labels, clips.lengths)), []
    for got, (own, label) in zip(paths, EACH, strict=True):
        path = np.array(best_path(own, label))
        assert got.tolist() == [*path, *[0] * (7 - len(path))]
        weights = np.where(path > 0, 1, np.mean(path > 0))
        expected.append(-np.mean(weights * own[np.arange(len(path)), path]))
    assert float(enhancement_loss(clips, log_probs, log_probs)) == pytest.approx(
        np.mean(expected), rel=1e-4
    )
