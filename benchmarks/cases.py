"""The speed cases that are timed inside one process. `speed.py` runs each in a new one.

A case takes the scratch folder and its arguments, and returns a rate for each of its parts.
"""

import json
import os
import runpy
import sys
from pathlib import Path

import cv2
import numpy as np
from common import camera_like, phoenix_like, seconds

import keras_mltsf

VOCABULARY = [str(number) for number in range(1295)]
HD_FRAMES, SEGMENTS = 1500, 30


def inputs(scratch):
    """Writes the videos, manifests and untrained models that the other cases use."""
    from keras_mltsf.data.writing import write_video

    write_video(scratch / "short.mp4", camera_like(75, 480, 640))
    write_video(scratch / "hd.mp4", camera_like(HD_FRAMES, 1080, 1920), keyframes=50)
    rows = [
        f"{n},hd.mp4,1 2 3,{2 * (n * 7 % SEGMENTS) + 0.2},{2 * (n * 7 % SEGMENTS) + 1.8}"
        for n in range(SEGMENTS)
    ]
    (scratch / "segments.csv").write_text("\n".join(["id,path,glosses,start,end", *rows]))
    (scratch / "short.csv").write_text("id,path,glosses\na,short.mp4,1 2 3")
    for count in (20, 2000):
        for number in range(count):
            folder = scratch / f"signs{count}" / f"SIGN{number // 10}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.mp4").hardlink_to(scratch / "short.mp4")
    for preset in ("paper", "edge"):
        model = keras_mltsf.MLTSFNet.from_preset(preset, VOCABULARY, weights="")
        model.save(scratch / f"{preset}.keras")
    return {}


def fusion(scratch, frames):
    import keras

    from keras_mltsf.layers import MLTSF

    features = keras.Input((None, 512))
    model = keras.Model(features, MLTSF()(features))
    x = np.random.default_rng(0).random((1, int(frames), 512), "float32")
    return {
        "fps": x.shape[1]
        / seconds(lambda: model.predict_on_batch(x), 15 if x.shape[1] < 1000 else 3, 2)
    }


def predict(scratch, preset, frames):
    import tensorflow as tf

    model = keras_mltsf.load_model(scratch / f"{preset}.keras")
    shape = (1, int(frames), *model.card.preprocessing.frame_shape)
    x, lengths = np.random.default_rng(0).integers(0, 256, shape, "uint8"), np.int32([shape[1]])
    saved = tf.saved_model.load(scratch / preset / "saved_model")
    return {
        "Keras fps": shape[1] / seconds(lambda: model.predict_on_batch(x), 3),
        "embeddings fps": shape[1] / seconds(lambda: model.backbone.predict_on_batch(x), 1),
        "SavedModel fps": shape[1] / seconds(lambda: saved.serve(x, lengths), 3),
    }


def onnx_backbone(scratch, baseline):
    """The baseline's backbone alone, statically quantised, on ONNX Runtime with one thread."""
    import onnxruntime
    import torch
    from onnxruntime import quantization

    backbone, x = runpy.run_path(baseline)["fcn_backbone"]().eval(), torch.rand(1, 3, 224, 224)
    torch.onnx.export(backbone, (x,), scratch / "f.onnx", input_names=["x"], dynamo=False)
    feeds = [{"x": x.numpy()}] * 4

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return feeds.pop() if feeds else None

    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        scratch / "f.onnx", scratch / "q.onnx", Reader(), per_channel=True, activation_type=unsigned
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(scratch / "q.onnx", options)
    return {"fps": 1 / seconds(lambda: session.run(None, {"x": x.numpy()}), 200, 10)}


def loading(scratch, preset):
    """One core: augmented batches from the frame cache, beside OpenCV reading the PNGs."""
    cv2.setNumThreads(1)
    folder = scratch / f"loading-{preset}"
    folder.mkdir()
    os.environ["MLTSF_CACHE"] = str(folder / "cache")
    settings = keras_mltsf.load_settings(preset, memory_gib=0, weights="")
    data = keras_mltsf.Dataset(phoenix_like(folder, 24), settings)
    batches = keras_mltsf.Batches(data, keras_mltsf.MLTSFNet.from_preset(settings, data.vocabulary))
    frames = sum(batches[n][0]["lengths"].sum() for n in range(6))
    pngs = list((folder / "frames").iterdir())
    cached = sum(file.stat().st_size for file in (folder / "cache").glob("*.frames")) / sum(
        data.lengths
    )
    return {
        "fps": frames / seconds(lambda: [batches[n][0]["lengths"] for n in range(6)], 3),
        "OpenCV fps": len(pngs) / seconds(lambda: [cv2.imread(file).shape for file in pngs], 3),
        "cache / PNG bytes": cached / np.mean([file.stat().st_size for file in pngs]),
    }


def decoding(scratch, steps):
    from keras_mltsf.data.frontends import Pixels
    from keras_mltsf.decoding.card import ModelCard
    from keras_mltsf.decoding.language_model import estimate_arpa

    rng, steps = np.random.default_rng(0), int(steps)
    arpa = estimate_arpa(rng.choice(VOCABULARY, (2000, 10)).tolist())
    card = ModelCard(tuple(VOCABULARY), Pixels(), 4, arpa=arpa)
    logits = rng.normal(0, 2, (steps, 1296))
    logits[np.arange(steps), rng.integers(1, 1296, steps) * (np.arange(steps) % 3 == 1)] += 14
    log_probs = (logits - np.logaddexp.reduce(logits, 1, keepdims=True)).astype("float32")
    label, beam = tuple(card.decode(log_probs)), card.with_decoding(beam=8)
    return {
        "greedy fps": 4 * steps / seconds(lambda: card.decode(log_probs), 3),
        "beam 8 fps": 4 * steps / seconds(lambda: beam.decode(log_probs), 3),
        "alignment fps": 4 * steps / seconds(lambda: card.align(log_probs, label, 4 * steps), 3),
    }


def transcripts(scratch, clips):
    """Writes references, and hypotheses with a third of the glosses changed."""
    rng = np.random.default_rng(0)
    said = rng.integers(1295, size=(int(clips), 11))
    for name, labels in (("said", said), ("heard", said + (rng.random(said.shape) < 1 / 3))):
        lines = (f"{n},{' '.join(map(str, label))}" for n, label in enumerate(labels))
        (scratch / f"{name}.csv").write_text("\n".join(["id,glosses", *lines]))
    return {}


if __name__ == "__main__":
    name, scratch, *arguments = sys.argv[1:]
    print(json.dumps({k: float(v) for k, v in globals()[name](Path(scratch), *arguments).items()}))
