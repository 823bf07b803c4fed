"""Plain `compile` and `fit` follow the model's own settings, on every backend."""

import keras
import numpy as np
import pytest
from conftest import SMALL, STORED
from keras import ops

import keras_mltsf
from keras_mltsf import Batches, Dataset, InputError, MLTSFNet, load_model, load_settings
from keras_mltsf.data.frontends import Tracks
from keras_mltsf.models.optimiser import GuardedAdam
from keras_mltsf.settings import differences

BARE = SMALL | {"region_sizes": [], "context_units": 0}
X = np.random.default_rng(0).normal(size=(4, 12, 1)).astype("float32")
Y = np.int32([[1, 2], [2, 0], [1, 0], [2, 1]])


def bare_model(**changes):
    return MLTSFNet.from_preset("tracks", "AB", Tracks(), **BARE | changes)


def test_plain_fit_ends_with_the_weights_and_the_search_of_train(corpus, tmp_path):
    settings = load_settings("tiny", **BARE, epochs=2, clip_norm=0.5, pack_frames=0)
    keras_mltsf.train(corpus / "dev.csv", None, tmp_path / "run", settings)
    clips, trained = Dataset(corpus / "dev.csv", settings), load_model(tmp_path / "run")
    keras.utils.set_random_seed(0)
    start = MLTSFNet.from_preset(settings, clips.vocabulary)
    model = MLTSFNet.from_config(start.get_config())  # as the runner does, for the same dropout
    model.set_weights(start.get_weights())
    model.compile(optimizer="adam")
    model.fit(Batches(clips, model), epochs=2, shuffle=False, verbose=0)
    assert model.card == trained.card and model.card.arpa
    for ours, theirs in zip(model.get_weights(), trained.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def shares_of_peak(model, *calls):
    """At the start of each epoch."""
    seen = []

    def look(epoch, logs):
        seen.append(float(model.optimizer.share_of_peak()))

    for epochs in calls:
        callback = keras.callbacks.LambdaCallback(on_epoch_begin=look)
        model.fit(X, Y, epochs=epochs, callbacks=callback, verbose=0)
    return seen


def test_the_schedule_spans_a_fit_or_a_loop_of_single_epochs_and_never_stays_at_zero():
    model = bare_model(epochs=4)
    model.compile()
    wanted = [0.04, *(1 + np.cos(np.pi * (np.array([0.25, 0.5, 0.75]) - 0.05) / 0.95)) / 2]
    assert shares_of_peak(model, 1, 1, 1, 1, 4) == pytest.approx(2 * wanted, abs=1e-5)


def test_the_papers_rate_halves_every_five_epochs_after_forty():
    optimiser, shares = GuardedAdam(schedule="halving"), []
    optimiser.build([])
    optimiser.set_clock(0, 1 / 600, 0)
    for step in (0, 399, 400, 449, 450, 599):
        optimiser.iterations.assign(step)
        shares.append(float(optimiser.share_of_peak()))
    assert shares == [1, 1, 1 / 2, 1 / 2, 1 / 4, 1 / 16]


def test_a_released_model_gets_the_recipe_of_its_preset():
    settings = load_model(STORED / "run").settings
    assert settings.training == load_settings("tiny").training and settings.preset == "tiny"
    assert settings.model.encoder.backbone_widths == (12, 16, 24)
    assert settings.learning.prior_weight == 0.5 and not settings.learning.mirror_pairs


def test_decay_spares_biases():
    weights = [keras.Variable(np.ones(shape, "float32")) for shape in ((2, 2), (2,))]
    GuardedAdam(0.5, kernel_decay=0.1).apply([ops.zeros(w.shape) for w in weights], weights)
    assert [w.numpy().mean() for w in weights] == pytest.approx([0.95, 1])


def test_keras_callbacks_can_still_set_the_rate():
    model = bare_model()
    model.compile("adam")
    before = [weight.numpy() for weight in model.trainable_weights]
    model.fit(X, Y, callbacks=keras.callbacks.LearningRateScheduler(lambda *_: 0.0), verbose=0)
    assert all(map(np.array_equal, before, [weight.numpy() for weight in model.trainable_weights]))


@keras.saving.register_keras_serializable("tests")
def spare_steps(labels, log_probs):
    return ops.sum(ops.exp(log_probs), (1, 2)) - labels.shape[1]


def test_metrics_see_each_clip_without_padding_and_are_saved_with_the_recipe(tmp_path):
    model = bare_model(weight_decay=0.25, speed=0.1)
    model.compile(metrics=[spare_steps])
    inputs = {"frames": X, "lengths": np.int32([12, 4, 8, 12])}
    logs = model.fit(inputs, Y, validation_data=(inputs, Y), verbose=0).history
    assert logs["val_spare_steps"] == pytest.approx([(1 + 0 + 1 + 1) / 4], abs=1e-4)
    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    assert loaded.settings == model.settings and loaded.optimizer.kernel_decay == 0.25
    assert loaded.evaluate(inputs, Y) == pytest.approx(
        [logs[f"val_{name}"][0] for name in ("loss", "wer", "spare_steps")], rel=1e-3
    )


def test_what_compile_would_ignore_is_refused():
    model = bare_model(learning_rate=0.5)
    for cause, options in {
        "learning_rate has no effect on your own": {"optimizer": "sgd"},
        "`loss` has no effect": {"loss": "mse"},
        "'accuracy' does not fit CTC": {"metrics": ["accuracy"]},
    }.items():
        with pytest.raises(InputError, match=cause):
            model.compile(**options)


def test_a_datasets_training_settings_reach_a_compiled_model(corpus):
    clips = Dataset(corpus / "dev.csv", load_settings("tiny", learning_rate=0.25, batch_size=3))
    model = MLTSFNet.from_preset("tiny", clips.vocabulary, **BARE)
    model.compile()
    assert len(Batches(clips, model)[0][0]["frames"]) == model.settings.training.batch_size == 3
    assert model.optimizer.learning_rate.numpy() == 0.25


def test_a_setting_has_a_name_a_section_and_a_path(tmp_path):
    (tmp_path / "r.toml").write_text("[model]\nstride = 2\ndropout = 0.5\n")
    wanted = {"model.steps.stride": 2, "learning.dropout": 0.5}
    for settings in (
        load_settings("paper", tmp_path / "r.toml"),
        load_settings("paper", stride=2, dropout=0.5),
        load_settings("paper", **wanted),
    ):
        assert differences(settings) == wanted


def test_step_embeddings_serve_a_users_head_and_are_saved_with_it(tmp_path):
    model = bare_model(context_units=4)
    clips = {"frames": X, "lengths": np.int32([12, 4, 8, 12])}
    embeddings = model.backbone.predict(clips, verbose=0)
    wanted = ops.convert_to_numpy(ops.log_softmax(model.classifier(embeddings)))
    np.testing.assert_allclose(model.predict(clips, verbose=0)["log_probs"], wanted, atol=1e-5)
    inputs = {
        "frames": keras.Input((None, 1), name="frames"),
        "lengths": keras.Input((), dtype="int32", name="lengths"),
    }
    model.backbone.trainable = False
    pooled = keras.layers.GlobalAveragePooling1D()(model.backbone(inputs))
    keras.Model(inputs, pooled).save(tmp_path / "own.keras")
    model.save(tmp_path / "m.keras")
    own = keras.saving.load_model(tmp_path / "own.keras")
    assert not own.trainable_weights and not load_model(tmp_path / "m.keras").backbone.trainable
    means = embeddings.sum(1) / (clips["lengths"][:, None] // 4)
    np.testing.assert_allclose(own.predict(clips, verbose=0), means, atol=1e-5)
