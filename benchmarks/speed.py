"""Times every feature as users call it, beside the PyTorch baseline, on an otherwise idle machine.

    python benchmarks/speed.py --baseline torch_mltsf.py [--only REGEX] [--gpu]

Each row is a process of its own, and gives its wall time and peak memory. The inputs are
generated and the models untrained, with 1,296 classes. The baseline's rows need torch, onnx and
onnxruntime, and `track` and `web` need `make fetch`.
With --gpu, only training is timed, at full size.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from keras_mltsf.files import cache_folder

INSTRUCTIONS = ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8", "asimddp", "i8mm")
HERE = Path(__file__).parent
# Rows start with an empty cache, but fetch nothing.
FETCHED = {f"MLTSF_{name.upper()}": str(cache_folder() / name) for name in ("tracker", "packages")}
SHOWN = ("fps", "peak_gib", "latency_ms_p99", "lookahead_frames", "bytes", "shapes")


def gpu_rows(baseline):
    fit, packed = (
        [HERE / "training_speed.py"],
        "--set pack_frames=400 --set batch_size=1 --from-disk 400",
    )
    yield (
        "baseline train --tuned",
        [
            baseline,
            "train",
            "--frames=200",
            "--batch=2",
            "--device=cuda",
            "--tuned",
            "--repeats=40",
        ],
    )
    for options in (
        "--preset paper",
        "--preset paper --set gradient_share=0.5",
        "--preset base",
        f"--preset paper {packed}",
        *(
            f"--preset {p} --frames 300 --set gradient_share=0.25"
            for p in ("paper", "base", "edge")
        ),
    ):
        yield f"fit {options}", [*fit, *options.split()]


def cpu_rows(baseline, scratch):
    """Rows whose name starts with "setup" are always run and never shown."""

    def case(name, *arguments):
        return [HERE / "cases.py", name, scratch, *arguments]

    def mltsf(line):
        return ["-m", "keras_mltsf", *line.split()]

    for frames in (16, 64):
        size = ["--frames", frames]
        yield (
            f"baseline train, 2 x {frames}",
            [baseline, "train", "--batch", 2, "--repeats", 3, *size],
        )
        yield f"fit paper, 2 x {frames}", [HERE / "training_speed.py", "--steps", 1, *size]
    yield (
        "fit edge, 2 x 64",
        [HERE / "training_speed.py", "--preset=edge", "--steps=1", "--frames=64"],
    )
    for frames in (200, 2000):
        yield f"baseline fusion, {frames}", [baseline, "fusion", "--frames", frames, "--repeats", 9]
    for frames in (200, 2000, 20000):
        yield f"MLTSF layer (fusion), {frames}", case("fusion", frames)
    for preset in ("paper", "edge", "base"):
        yield f"loading {preset}", case("loading", preset)
    for steps in (40, 4000):
        yield f"decoding, {steps} steps", case("decoding", steps)
    for clips in (600, 20000):
        yield "setup", case("transcripts", clips)
        yield f"score, {clips} clips", mltsf("score said.csv heard.csv --protocol phoenix2014")
    yield "start-up (--help)", mltsf("--help")

    yield "setup builds", case("inputs")
    for preset in ("paper", "edge"):
        yield (
            f"export {preset} builds",
            mltsf(f"export {preset}.keras --out {preset} --train short.csv --dev short.csv"),
        )
    yield "baseline infer, 1 thread", [baseline, "infer", "--threads", 1, "--repeats", 3]
    yield "baseline backbone, ONNX Runtime int8, 1 thread", case("onnx_backbone", baseline)
    for preset in ("paper", "edge"):
        for build in ("float32", "float16", "dynamic", "int8"):
            yield f"{preset} {build} build, 1 thread", mltsf(f"benchmark {preset}/{build} --json")
    yield "baseline infer, 2 threads", [baseline, "infer", "--threads", 2, "--repeats", 3]
    for preset, frames in (("paper", 100), ("edge", 25), ("edge", 400)):
        yield f"predict {preset}, {frames}", case("predict", preset, frames)
    for name, line in {
        "transcribe edge int8, 3 s at 480p": "transcribe edge/int8 short.mp4",
        "transcribe edge int8, 60 s at 1080p": "transcribe edge/int8 hd.mp4",
        "transcribe edge.keras, 3 s at 480p": "transcribe edge.keras short.mp4",
        "evaluate edge int8, 30 segments of 1080p": "evaluate edge/int8 segments.csv",
        "align edge int8, 30 segments of 1080p": "align edge/int8 segments.csv",
        "check, 30 segments of 1080p": "check segments.csv --preset tiny",
        "check again": "check segments.csv --preset tiny",
        "evaluate --report, 3 s at 480p": "evaluate edge/int8 short.csv --report report.html",
        "track, 3 s at 480p": "track short.mp4 --out tracks",
        "web edge int8": "web edge/int8 --out site",
        "prepare folders, 20 clips": "prepare folders signs20 --out few",
        "prepare folders, 2,000 clips": "prepare folders signs2000 --out many",
    }.items():
        yield name, mltsf(line)


def measure(command, scratch):
    """Wall seconds, peak memory in MB, and the figures of a last line of JSON."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, command)],
            stdout=output,
            stderr=errors,
            cwd=scratch,
            env=os.environ | {"MLTSF_CACHE": f"{scratch}/cache"} | FETCHED,
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{errors.read()[-2000:]}")
        last = ("\n" + output.read()).strip().split("\n")[-1]
    found = json.loads(last) if last.startswith("{") else {}
    return wall, usage.ru_maxrss / 1e3, {k: v for k, v in found.items() if k.endswith(SHOWN) and v}


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--baseline", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    parser.add_argument("--gpu", action="store_true")
    args = parser.parse_args()
    flags = Path("/proc/cpuinfo").read_text().split()
    print("Instruction sets:", *(name for name in INSTRUCTIONS if name in flags), end="\n\n")
    print("| | Figures | Process, s | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(gpu_rows(args.baseline) if args.gpu else cpu_rows(args.baseline, scratch))
        wanted = [n for n, (name, _) in enumerate(rows) if re.search(args.only, name)]
        for number, (name, command) in enumerate(rows[: max(wanted, default=0) + 1]):
            needed = number in wanted or name.startswith(("setup", "export"))
            if needed and (args.baseline or not name.startswith("baseline")):
                wall, memory, figures = measure(command, scratch)
                shown = ", ".join(f"{k} {v:,.{0 if v >= 100 else 2}f}" for k, v in figures.items())
                if not name.startswith("setup"):
                    print(f"| {name} | {shown} | {wall:.2f} | {memory:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
