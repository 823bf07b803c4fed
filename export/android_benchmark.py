"""Times a build on an Android phone with TFLite's `benchmark_model` tool. Needs only adb.

python export/android_benchmark.py export/int8 --binary android_aarch64_benchmark_model
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

SIGNATURE = "serving_default"
REMOTE = "/data/local/tmp/keras_mltsf"
GRAPHS = ("frame_encoder.tflite", "sequence_step.tflite")


def adb(args, *command, check=True):
    device = ["-s", args.serial] if args.serial else []
    try:
        done = subprocess.run(
            [args.adb, *device, *map(str, command)], capture_output=True, text=True
        )
    except OSError as error:
        sys.exit(f"Error: cannot run {args.adb}: {error.strerror}")
    if check and done.returncode:
        sys.exit(f"Error: adb {command[0]} failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout + done.stderr


def milliseconds(args, file, signature, flag):
    """The mean time of one run, or None if the tool fails, as it does without a GPU delegate."""
    command = [f"{REMOTE}/benchmark_model", f"--graph={REMOTE}/{file}", flag]
    command.append(f"--signature_to_run_for={signature}")
    output = adb(args, "shell", shlex.join(command), check=False)
    # The classic tool prints microseconds, and the newer one says "ms".
    found = re.search(r"Inference \(avg\):\s*([0-9.]+(?:e[-+]?[0-9]+)?)( ?ms)?", output)
    if "gpu" in flag and "will not be executed by the delegate" in output:
        found, output = None, "the delegate took none of it, so the CPU ran it"
    elif "gpu" in flag and "partially executed by the delegate" in output:
        print(f"{file}: the GPU took only a part, and the CPU ran the rest", file=sys.stderr)
    if not found:
        print(f"{file} with {flag} failed: {output.strip()[-300:]}", file=sys.stderr)
        return None
    return float(found[1]) / (1 if found[2] else 1000)


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("build", type=Path, help="a build's folder")
    parser.add_argument("--binary", type=Path, required=True, help="benchmark_model for the phone")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--serial", help="which phone, if several are attached")
    parser.add_argument("--adb", default="adb")
    args = parser.parse_args()
    taught = (args.build / "poses.npy").exists() and not (args.build / GRAPHS[1]).exists()
    graphs = GRAPHS[:1] if taught else GRAPHS
    files = {args.build / file: file for file in graphs} | {args.binary: "benchmark_model"}
    for path in (args.build / "build.json", *files):
        if not path.is_file():
            sys.exit(f"Error: {path} is missing")
    build = json.loads((args.build / "build.json").read_text(encoding="utf-8"))
    stride, fps = build["card"]["stride"], build["card"]["preprocessing"]["fps"]
    setups = {f"CPU x{n}": f"--num_threads={n}" for n in args.threads} | {"GPU": "--use_gpu=true"}

    adb(args, "shell", f"mkdir -p {REMOTE}")
    timed = False
    try:
        for path, name in files.items():
            adb(args, "push", path.resolve(), f"{REMOTE}/{name}")
        adb(args, "shell", f"chmod +x {REMOTE}/benchmark_model")
        print(f"{'':8}{'encoder ms':>12}{'step ms':>10}{'ms a frame':>12}{'real-time factor':>18}")
        for name, flag in setups.items():
            encoder = milliseconds(args, GRAPHS[0], SIGNATURE, flag)
            step = 0.0 if taught else milliseconds(args, GRAPHS[1], SIGNATURE, flag)
            if encoder is None or step is None:
                cells = [f"{time:.2f}" if time else "failed" for time in (encoder, step)]
                print(f"{name:8}{cells[0]:>12}{cells[1]:>10}")
                continue
            frame, timed = encoder + step / stride, True
            print(f"{name:8}{encoder:12.2f}{step:10.2f}{frame:12.2f}{frame * fps / 1000:18.3f}")
        print(f"The step runs once in {stride} frames. A factor below 1 keeps up with {fps:g} fps.")
    finally:
        adb(args, "shell", f"rm -r {REMOTE}", check=False)
    sys.exit(not timed)


if __name__ == "__main__":
    main()
