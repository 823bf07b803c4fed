"""Times this checkout beside another, in turns, on an otherwise idle machine.

    git worktree add ../released 4fc31bf
    python benchmarks/against.py ../released --corpus grid-mouths --phone rotated-1080p.mp4

With --corpus, a folder with train.csv and dev.csv, it times `tiny`'s epochs on one core and on all.
With --videos, such a folder of larger video, it times reading them for `check`, `train` and
`evaluate`. With --phone, it times `transcribe` beside FFmpeg. Figures are medians of the turns.
"""

import argparse
import csv
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
# An untrained `edge` for clips of 4:5, so that a phone's 9:16 is padded.
MAKE_BUILD = """
import numpy, keras_mltsf
from keras_mltsf.data.writing import write_video
write_video("a.mp4", numpy.random.default_rng(0).integers(0, 256, (16, 250, 200, 3), "uint8"))
open("a.csv", "w").write("id,path,glosses\\na,a.mp4,A B")
clips = keras_mltsf.Dataset("a.csv", "edge")
keras_mltsf.MLTSFNet.from_preset("edge", clips.vocabulary, weights="").save("edge.keras")
keras_mltsf.export("edge.keras", "edge", ["int8"], "a.csv", "a.csv")
"""


def timed(*command, cwd, checkout="", cores=None):
    """Wall and CPU seconds."""
    cores = cores or os.sched_getaffinity(0)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(checkout), "MLTSF_CACHE": f"{cwd}/cache"},
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def mltsf(*words, **options):
    return timed(sys.executable, "-m", "keras_mltsf", *words, **options)


def epochs(args, checkout, folder):
    """The mean of all epochs but the first, which traces."""
    every = os.sched_getaffinity(0)
    for cores in ({min(every)}, every):
        run = Path(folder, f"run{len(cores)}")
        data = [args.corpus / "train.csv", "--dev", args.corpus / "dev.csv"]
        options = ["--out", run, "--preset=tiny", f"--epochs={args.epochs}"]
        mltsf("train", *data, *options, cwd=folder, checkout=checkout, cores=cores)
        with (run / "history.csv").open() as file:
            seconds = [float(row["seconds"]) for row in csv.DictReader(file)]
        yield f"epoch on {len(cores)} cores, s", statistics.mean(seconds[1:])


def reading(args, checkout, folder):
    """The run has one epoch of a few steps, so that reading shows."""
    train, dev = args.videos / "train.csv", args.videos / "dev.csv"
    brief = ["--epochs=1", "--set=min_epoch_steps=1"]
    for command in (
        ["check", train, dev, "--preset=tiny"],
        ["train", train, "--dev", dev, "--out=run", "--preset=tiny", *brief],
        ["evaluate", "run", dev],
    ):
        yield f"{command[0]}, s", mltsf(*command, cwd=folder, checkout=checkout)[0]


def phone(args, checkout, folder):
    scale = ["-vf", "fps=25,scale=176:176", "-pix_fmt", "rgb24", "-f", "null", "-"]
    yield "FFmpeg, CPU s", timed("ffmpeg", "-threads", 1, "-i", args.phone, *scale, cwd=folder)[1]
    command = ["transcribe", args.scratch / "edge" / "int8", args.phone, "--threads=1"]
    yield "transcribe, CPU s", mltsf(*command, cwd=folder, checkout=checkout)[1]


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    for name in ("other", "--corpus", "--videos", "--phone"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args(namespace=argparse.Namespace(scratch=scratch))
    if args.phone:  # by the older code, so that both open it
        timed(sys.executable, "-c", MAKE_BUILD, cwd=scratch, checkout=args.other)
    print("| | Other | This | Ratio |\n|---|---|---|---|")
    for case, given in ((epochs, args.corpus), (reading, args.videos), (phone, args.phone)):
        found = {}
        for checkout in (args.other, HERE.parent) * args.turns if given else ():
            for name, value in case(args, checkout, tempfile.mkdtemp(dir=scratch)):
                found.setdefault(name, {}).setdefault(checkout, []).append(value)
                print(checkout.name, name, f"{value:.2f}", file=sys.stderr)
        for name, by_checkout in found.items():
            other, this = map(statistics.median, by_checkout.values())
            print(f"| {name} | {other:.2f} | {this:.2f} | {other / this:.2f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
