"""Puts the layers in another model: one that tells rising from falling sequences of any length."""

import keras
import numpy as np

from keras_mltsf.layers import CFS, CMA, MLTSF, PTC

keras.utils.set_random_seed(0)
features = keras.Input((None, 8))
x = keras.layers.Masking()(features)  # rows of zeros are padding
x = MLTSF(region_sizes=(6, 4))(x)  # the whole block,
x = CMA()([x, *(PTC()([x, offsets]) for offsets in CFS((5, 3))(x))])  # or its parts
x = keras.layers.GlobalAveragePooling1D()(x)
model = keras.Model(features, keras.layers.Dense(1, "sigmoid")(x))

rng = np.random.default_rng(0)
rising = rng.integers(0, 2, 256)
clips = np.zeros((256, 24, 8), "float32")
for clip, up, length in zip(clips, rising, rng.integers(8, 25, 256), strict=True):
    ramp = np.linspace(-1, 1, length)[:, None] * (1 if up else -1)
    clip[:length] = ramp + rng.normal(0, 0.1, (length, 8))

model.compile(keras.optimizers.Adam(1e-2), "binary_crossentropy", metrics=["accuracy"])
model.fit(clips[:192], rising[:192], epochs=12, verbose=0)
print(f"accuracy {model.evaluate(clips[192:], rising[192:], verbose=0)[1]:.2f}")
