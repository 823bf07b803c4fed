"""Exports a run from Python: python export/export_model.py RUN OUT [BUILD]..."""

import sys

import keras_mltsf

run, out, *builds = sys.argv[1:]
summary = keras_mltsf.export(run, out, quantize=builds or ["int8"])
print(f"keras: WER {summary.keras_wer:.2f}% ({summary.decoding})")
for name, result in summary.results.items():
    print(f"{name}: WER {result.wer:.2f}%, {result.bytes / 1e6:.2f} MB")
