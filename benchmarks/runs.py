"""Resumable training and scoring through the `mltsf` command, for the accuracy benchmarks."""

import csv
import json
import subprocess
import sys


def mltsf(*args):
    command = [sys.executable, "-m", "keras_mltsf", *map(str, args)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train(run, manifest, dev, *options):
    """Trains, unless the run is finished. Returns its history."""
    record = run / "run.json"
    if not (record.exists() and json.loads(record.read_text())["finished"]):
        mltsf("train", manifest, "--dev", dev, "--out", run, *options)
    with (run / "history.csv").open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def hold_plan(folder, plan):
    """Keeps results of different settings out of one folder."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "plan.json"
    if path.exists() and json.loads(path.read_text()) != plan:
        sys.exit(f"{folder} holds runs of another plan: {path.read_text()}")
    path.write_text(json.dumps(plan))
