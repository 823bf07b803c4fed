"""Resumable training and scoring through the `mltsf` command, for the accuracy benchmarks."""

import argparse
import csv
import json
import subprocess
import sys
from pathlib import Path

from keras_mltsf.files import write_text
from keras_mltsf.run_files import HISTORY_FILE, RECORD_FILE


def run_parser(doc, preset):
    """The arguments that `train` and `hold_plan` read."""
    parser = argparse.ArgumentParser(description=doc.split("\n")[0])
    for split in ("train", "dev", "test"):
        parser.add_argument(split)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--preset", default=preset)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    return parser


def mltsf(*args):
    command = [sys.executable, "-m", "keras_mltsf", *map(str, args)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train(args, run, manifest, seed, *options):
    """Trains, unless the run is finished. Returns its history."""
    record = run / RECORD_FILE
    if not (record.exists() and json.loads(record.read_text())["finished"]):
        shared = ["--preset", args.preset, "--seed", seed, *(f"--set={s}" for s in args.set)]
        mltsf("train", manifest, "--dev", args.dev, "--out", run, *shared, *options)
    with (run / HISTORY_FILE).open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def hold_plan(args, *own):
    """Keeps results of different settings out of one folder."""
    plan = {key: getattr(args, key) for key in ("train", "dev", "preset", "set", *own)}
    path = args.out / "plan.json"
    if path.exists() and json.loads(path.read_text()) != plan:
        sys.exit(f"{args.out} holds runs of another plan: {path.read_text()}")
    write_text(path, json.dumps(plan))
