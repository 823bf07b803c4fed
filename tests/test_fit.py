"""`model.fit`, on whichever backend KERAS_BACKEND names."""

import keras
import numpy as np
import pytest
from conftest import SMALL

from keras_mltsf import Batches, Dataset, InputError, MLTSFNet, load_model, load_settings
from keras_mltsf.models.curriculum import OVER, RUNNING


@pytest.mark.parametrize(
    ("preset", "options", "xla"),
    [
        ("tiny", {"epochs": 5}, False),
        ("tiny", {"gradient_share": 0.5, "enhancement_weight": 0.05}, True),
        ("paper", {"resize": 20, "size": 16, "context_units": 0}, False),
    ],
)
def test_fit_lowers_the_loss_and_logs_val_wer(corpus, tmp_path, preset, options, xla):
    keras.utils.set_random_seed(0)
    train = Dataset(corpus / "train.csv", load_settings(preset, **SMALL | options))
    dev = Dataset(corpus / "dev.csv", preprocessing=train.preprocessing)
    model = MLTSFNet.from_preset(train.settings, vocabulary=train.vocabulary)
    jit = keras.backend.backend() == "jax" or (xla and keras.backend.backend() == "tensorflow")
    model.compile(optimizer=keras.optimizers.Adam(1e-2), jit_compile=jit)
    dev_batches = Batches(dev, model, training=False)
    logs = model.fit(
        Batches(train, model), validation_data=dev_batches, epochs=5, verbose=0
    ).history
    assert logs["loss"][-1] < 0.8 * logs["loss"][0]
    assert len(logs["val_wer"]) == 5 and np.isfinite(logs["val_loss"]).all()
    assert model.context is None or model.context.strength.numpy() == 1
    assert model.stages.numpy().tolist() == [OVER, RUNNING]
    model.save(tmp_path / "m.keras")
    loaded = load_model(tmp_path / "m.keras")
    loaded.compile(jit_compile=jit)  # other kernels may rank near-ties otherwise
    again = loaded.evaluate(dev_batches, return_dict=True)
    assert again == pytest.approx(
        {"loss": logs["val_loss"][-1], "wer": logs["val_wer"][-1]}, rel=1e-3
    )


def test_plain_arrays_train_and_a_non_finite_step_changes_no_weight():
    from keras_mltsf.data.frontends import Tracks

    settings = load_settings("tracks", **SMALL, weight_decay=0)
    model = MLTSFNet.from_preset(settings, "AB", Tracks(mean=(0, 0), scale=(1, 1)))
    model.compile()
    x, y = (
        np.random.default_rng(0).normal(size=(2, 12, 2)).astype("float32"),
        np.int32([[1, 2], [2, 0]]),
    )
    before = [w.numpy() for w in model.trainable_weights]
    model.train_on_batch(x * np.float32("inf"), y)
    assert all(np.isfinite(w).all() for w in model.get_weights())
    for old, new in zip(before, model.trainable_weights, strict=True):
        np.testing.assert_array_equal(old, new.numpy())
    assert np.isfinite(model.fit(x, y, verbose=0).history["loss"][0])
    assert np.any(before[0] != model.trainable_weights[0].numpy())


def test_a_gloss_unknown_to_the_model_is_named_in_training_and_counted_in_evaluation(corpus):
    data = Dataset(corpus / "dev.csv", load_settings("tiny", **SMALL))
    model = MLTSFNet.from_preset(data.settings, ["OTHER"])
    with pytest.raises(InputError, match=r"dev.csv, row 2: the gloss '\S+' is not in the model's"):
        Batches(data, model)
    assert model.evaluate(Batches(data, model, training=False), return_dict=True)["wer"] >= 100
