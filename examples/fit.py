"""Trains with plain `model.fit`: python examples/fit.py TRAIN.csv DEV.csv [EPOCHS]"""

import sys

from keras_mltsf import Batches, Dataset, MLTSFNet, Recognizer

train = Dataset(sys.argv[1], "tiny")
dev = Dataset(sys.argv[2], "tiny", train.preprocessing)

model = MLTSFNet.from_preset("tiny", vocabulary=train.vocabulary)
model.compile()  # the CTC loss, and the preset's optimiser and schedule
model.fit(
    Batches(train, model),
    validation_data=Batches(dev, model, training=False),  # logs val_loss and val_wer
    epochs=int(sys.argv[3]) if len(sys.argv) > 3 else model.settings.training.epochs,
)
model.save("signs.keras")  # the vocabulary and preprocessing travel inside

print(Recognizer("signs.keras").transcribe(dev.rows[0].clip))
