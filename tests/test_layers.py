import doctest
import importlib
import runpy

import keras
import numpy as np
import plain_fusion
import pytest
from conftest import randomise, shared
from keras import ops

from keras_mltsf import layers

rng = np.random.default_rng(0)
numpy = ops.convert_to_numpy


def with_offsets(fuser):
    return lambda x: fuser()([x, layers.CFS(3)(x)])


# How to apply each layer in a user's model, and the shape of one frame of its input.
USES = {
    "backbone": (lambda x: layers.FCNBackbone((4, 4, 6))(x), (8, 8, 3)),
    "frames": (
        lambda x: layers.FrameEncoder(layers.FCNBackbone((4,), "stride"), 6, True, 0.5)(x),
        (8, 8, 3),
    ),
    "tracks": (
        lambda x: layers.TrackEncoder(keras.layers.Dense(4), [1] * 6, [2] * 6, motion=True)(x),
        (6,),
    ),
    "landmarks": (lambda x: layers.LandmarkEncoder(keras.layers.Dense(4), motion=True)(x), (75, 3)),
    "landmark features": (lambda x: keras.layers.Dense(4)(layers.LandmarkFeatures()(x)), (75, 3)),
    "ptc": (with_offsets(layers.PTC), (6,)),
    "attention": (with_offsets(layers.SparseAttention), (6,)),
    "cma": (lambda x: layers.CMA()([x, keras.layers.Dense(6)(x), keras.layers.Dense(6)(x)]), (6,)),
    "mltsf": (lambda x: layers.MLTSF((3, 2))(x), (6,)),
    "gloss": (lambda x: layers.GlossEncoder((4, 4, 8))(x), (6,)),
    "context": (lambda x: layers.RecurrentContext(5)(x), (6,)),
    "norm": (lambda x: layers.MaskedBatchNorm()(x), (6,)),
}


class Lengths(keras.layers.Layer):
    """Masks what follows each clip's length."""

    def compute_mask(self, inputs, previous_mask):
        frames, lengths = inputs
        if isinstance(frames, keras.KerasTensor):
            return keras.KerasTensor(frames.shape[:2], "bool")
        return ops.arange(ops.shape(frames)[1], dtype="int32") < lengths

    def call(self, inputs):
        return inputs[0] * 1


def user_model(name):
    apply, shape = USES[name]
    inputs = [keras.Input((None, *shape)), keras.Input((1,), dtype="int32")]
    features = apply(Lengths()(inputs))
    return keras.Model(inputs, keras.layers.GlobalAveragePooling1D()(features)), shape


@pytest.mark.parametrize("name", USES)
def test_layer_masks_trains_and_reloads_in_a_users_model(name, tmp_path):
    model, shape = user_model(name)
    randomise(model)
    x, lengths = rng.normal(size=(2, 11, *shape)).astype("float32"), np.int32([[11], [5]])
    x[1, 5:] = 1e3
    expected = numpy(model([x, lengths]))
    np.testing.assert_allclose(numpy(model([x[1:, :5], lengths[1:]])), expected[1:], atol=1e-4)

    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras", custom_objects={"Lengths": Lengths})
    np.testing.assert_allclose(numpy(loaded([x, lengths])), expected, atol=1e-6)

    before = [w.numpy() for w in model.trainable_weights]
    model.compile(keras.optimizers.SGD(0.1), "mse")
    model.train_on_batch([x, lengths], expected + 1)
    assert all(np.isfinite(w).all() for w in model.get_weights())
    moved = [np.any(a != b.numpy()) for a, b in zip(before, model.trainable_weights, strict=True)]
    assert sum(moved) > 0.7 * len(moved)


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
@pytest.mark.parametrize("name", USES)
def test_layer_runs_in_mixed_precision(name, policy):
    full, shape = user_model(name)
    keras.config.set_dtype_policy(policy)
    try:
        half, _ = user_model(name)
    finally:
        keras.config.set_dtype_policy("float32")
    half.set_weights(full.get_weights())
    inputs = [rng.integers(-8, 8, (2, 9, *shape)).astype("float32") / 4, np.int32([[9], [5]])]
    output = half(inputs)
    assert keras.backend.standardize_dtype(output.dtype) == policy.removeprefix("mixed_")
    np.testing.assert_allclose(numpy(ops.cast(output, "float32")), numpy(full(inputs)), atol=0.1)
    assert np.isfinite(numpy(ops.cast(half(inputs, training=True), "float32"))).all()


def shared_fuse(clip, scales, gate, residual):
    reference = runpy.run_path(shared("baseline/fusion_reference.py"))
    return reference["fuse"](clip, [reference["ScaleWeights"](*s) for s in scales], gate, residual)


@pytest.mark.parametrize("reference", [plain_fusion.fuse, shared_fuse])
@pytest.mark.parametrize("residual", [True, False])
def test_fusion_equals_the_plain_equations(reference, residual):
    layer = layers.MLTSF(residual=residual)
    layer.build((None, None, 12))
    randomise(layer)
    clips = [rng.normal(size=(length, 12)).astype("float32") for length in (1, 3, 17, 45)]
    clips += [clips[2].repeat(3, 0), clips[1][[0, 1, 2] * 13], clips[0].repeat(40, 0)]
    batch = np.full((len(clips), 53, 12), np.nan, "float32")
    for row, clip in zip(batch, clips, strict=True):
        row[: len(clip)] = clip
    together = numpy(layer(batch, mask=ops.convert_to_tensor(np.isfinite(batch[..., 0]))))
    for row, clip in zip(together, clips, strict=True):
        expected = reference(clip.astype(float), *plain_fusion.weights_of(layer), residual)
        np.testing.assert_allclose(row[: len(clip)], expected, atol=1e-4)
        np.testing.assert_allclose(numpy(layer(clip[None]))[0], expected, atol=1e-4)
        assert not row[len(clip) :].any()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [-1, 2]),
        ({"similarity": "cosine"}, [0, 2]),
        ({"selector": "centre"}, [-1, 0]),
        ({"selector": "global"}, [-1, 4]),
    ],
)
def test_selectors_choose_their_own_frames(options, expected):
    clip = np.float32([[[0, 1], [0, 1], [5, 5], [1, 0], [0, 1], [2, 0.1], [0, 1], [9, 0]]])
    assert numpy(layers.CFS(2, **options)(clip))[0, 3].tolist() == expected


def test_batch_statistics_leave_out_padding_and_survive_nan():
    norm, x = layers.MaskedBatchNorm(momentum=0.0), rng.normal(3, 2, (2, 6, 4)).astype("float32")
    mask = np.arange(6) < np.array([[6], [2]])
    norm(np.where(mask[..., None], x, 99), mask=ops.convert_to_tensor(mask), training=True)
    norm(x * np.nan, training=True)
    np.testing.assert_allclose(norm.mean.numpy(), x[mask].mean(0), rtol=1e-5)
    np.testing.assert_allclose(norm.variance.numpy(), x[mask].var(0), rtol=1e-4)


def test_batch_statistics_of_images_are_the_plain_moments_and_survive_nan():
    norm = layers.MaskedBatchNorm(momentum=0.0)
    x = rng.normal(3, 2, (2, 3, 2, 4)).astype("float32")
    mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
    np.testing.assert_allclose(numpy(norm(x, training=True)), (x - mean) / variance**0.5, atol=1e-4)
    norm(x * np.nan, training=True)
    np.testing.assert_allclose([norm.mean.numpy(), norm.variance.numpy()], [mean, variance], 1e-4)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="its fused kernel")
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_images_are_normalised_in_half_precision(policy):
    x = rng.normal(3, 2, (2, 3, 2, 4))
    y = ops.cast(layers.MaskedBatchNorm(dtype=policy)(x, training=True), "float32")
    np.testing.assert_allclose(numpy(y).std((0, 1, 2)), 1, atol=0.02)


@pytest.mark.parametrize("shape", [(12, 8, 3), (8, 8, 4), (10, 10, 3)])
@pytest.mark.parametrize("rearranged", [False, True])
def test_the_backbones_training_rewrites_keep_its_function(shape, rearranged, monkeypatch):
    monkeypatch.setattr(layers.fcn_backbone, "on_one_tensorflow_cpu", lambda: not rearranged)
    backbone = layers.FCNBackbone((6, 6, 8))
    backbone.build((None, *shape))
    for norm in randomise(backbone).norms:
        norm.momentum = 0.0  # so that inference uses this very batch's statistics
        norm.gamma.assign(rng.normal(size=norm.gamma.shape))
    images = rng.integers(0, 256, (5, *shape)).astype("uint8")
    trained = numpy(backbone(images, training=True))
    np.testing.assert_allclose(trained, numpy(backbone(images)), atol=1e-4)


@pytest.mark.parametrize("training", [False, True])
def test_motion_is_four_times_the_change_in_grey(training):
    encoder = layers.FrameEncoder(keras.layers.Identity(), motion=True)
    clip = np.uint8([[10, 20, 30], [13, 26, 30], [200, 200, 200], [0, 0, 0]]).reshape(1, 4, 1, 1, 3)
    expected = np.c_[clip.reshape(4, 3), [128, 140, 255, 0]]
    np.testing.assert_allclose(numpy(encoder(clip, training=training))[0], expected, atol=1e-2)


@pytest.mark.parametrize(
    ("make", "argument"),
    [
        (lambda: layers.MLTSF((4, 0)), "region_sizes"),
        (lambda: layers.MLTSF(selector="best"), "selector"),
        (lambda: layers.GlossEncoder(stride=3), "stride"),
        (lambda: layers.TemporalConv(4, size=4), "size"),
        (lambda: layers.FCNBackbone()(np.zeros((1, 16, 16, 3))), "at least 32 px"),
    ],
)
def test_wrong_arguments_are_named(make, argument):
    with pytest.raises(ValueError, match=argument):
        make()


@pytest.mark.parametrize("name", [n for n in layers.__all__ if not n.isupper()])
def test_docstring_examples(name):
    failed, tried = doctest.testmod(importlib.import_module(getattr(layers, name).__module__))
    assert tried and not failed
