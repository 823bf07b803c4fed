"""`mltsf export` and `mltsf benchmark`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import keras_mltsf
from keras_mltsf.cli import common
from keras_mltsf.run_files import model_file

if TYPE_CHECKING:
    from keras_mltsf.exporting.exporter import Summary


def export(
    run: Annotated[Path, Argument(help="A run folder or a .keras file.")],
    out: Annotated[Path, Option(help="Gets saved_model/ and a folder for each build.")],
    quantize: Annotated[
        str, Option(help="The builds, or 'none'.")
    ] = "float32,float16,dynamic,int8",
    train: Annotated[Path | None, Option(help="Clips to calibrate on, if not the run's.")] = None,
    dev: Annotated[Path | None, Option(help="Clips to verify on, if not the run's.")] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write a SavedModel and streaming TFLite builds, and check each against the Keras model."""
    os.environ["KERAS_BACKEND"] = "tensorflow"  # whichever backend trained the model
    builds = [] if quantize == "none" else [name.strip() for name in quantize.split(",")]
    summary = keras_mltsf.export(run, out, builds, train, dev, overwrite)
    print_summary(summary)
    for build in builds[-1:]:
        print(f"\nOps of {build} (all builds are in {out / 'export.json'}):")
        for file, found in summary.results[build].delegates.items():
            total = sum(found.ops.values())
            for name, left in (("XNNPACK", found.not_xnnpack), ("GPU delegate", found.not_gpu)):
                rest = f"; not {', '.join(sorted(left))}" if left else ""
                print(f"  {file}, {name}: takes {total - sum(left.values())} of {total}{rest}")


def print_summary(summary: "Summary") -> None:
    rows = [
        ["", "MB", "frames/s", "WER", "drift"],
        ["keras", "", "", f"{summary.keras_wer:.2f}", ""],
    ]
    for name, result in summary.results.items():
        fps = f"{result.fps:,.0f}" if result.fps else ""
        rows.append(
            [name, f"{result.bytes / 1e6:.2f}", fps, f"{result.wer:.2f}", f"{result.drift:.4f}"]
        )
    common.print_table(rows)
    clips = f"{summary.dev_clips} {summary.split} clips"
    print(f"Speed on one thread. WER on {clips} ({summary.decoding}).")
    if summary.warning:
        common.tell(summary.warning)


def benchmark(
    model: common.Model,
    threads: Annotated[int, Option(min=1, max=256)] = 1,
    json: common.Json = False,
) -> None:
    """Time a model on frames pushed one at a time, and count its size and work."""
    from keras_mltsf.api import is_build, open_network
    from keras_mltsf.runtime.build import LiteRTNetwork
    from keras_mltsf.runtime.speed import measure

    os.environ |= {"KERAS_BACKEND": "tensorflow", "TF_NUM_INTEROP_THREADS": "1"}
    os.environ["TF_NUM_INTRAOP_THREADS"] = str(threads)
    network: Any = open_network(model, threads if is_build(model) else None)
    if network.lookahead_frames is None:
        raise keras_mltsf.InputError(
            "this model needs the whole clip, so it has no streaming speed"
        )
    result = measure(network) | {"threads": threads, "lookahead_frames": network.lookahead_frames}
    if isinstance(network, LiteRTNetwork):
        description, size = network.description, network.bytes
    else:
        from keras_mltsf.exporting.builds import describe

        description = describe(network.model)
        size = model_file(model).stat().st_size
    result |= {
        "bytes": size,
        "macs_per_frame": description.macs_per_frame,
        "parameters": description.parameters,
    }
    if json:
        common.print_json(result)
    else:
        common.print_table([[key, f"{value:,}"] for key, value in result.items()])
