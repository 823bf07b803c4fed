"""`mltsf teach` and `mltsf track`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

import keras_mltsf
from keras_mltsf.cli import common
from keras_mltsf.cli.common import tell, tell_some
from keras_mltsf.errors import InputError
from keras_mltsf.outputs import Outputs


def teach(
    out: Annotated[Path, Option(help="The build's folder.")],
    examples: Annotated[
        Path | None, Argument(help="A manifest, the page's download, or a folder of clips.")
    ] = None,
    base: Annotated[Path | None, Option(help="A taught build whose signs are kept.")] = None,
    forget: Annotated[list[str] | None, Option(help="A gloss of --base to leave out.")] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Make a recogniser from one or a few clips of each sign, with no training."""
    from keras_mltsf.runtime.captions import printable

    lesson = keras_mltsf.teach(examples, out, base, forget or (), overwrite)
    tell_some([f"Skipped {problem}" for problem in lesson.skipped])
    tell_some([
        printable(f"Warning: {one} and {two} look alike and may be confused.")
        for one, two in lesson.alike
    ])  # fmt: skip
    print(f"Taught {len(lesson.glosses)} signs from {lesson.examples} examples. Saved {out}")


def track(
    clips: common.Clips,
    out: Annotated[Path, Option(help="A folder to get a file for each clip.")],
    format: Literal["npy", "pose"] = "npy",
    overlay: Annotated[
        bool, Option("--overlay", help="Also draw them on the video, as NAME.overlay.mp4.")
    ] = False,
    crop: common.Crop = None,
    fps: common.Fps = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write the landmarks of the signer's body and hands. Exits with 1 if any clip failed."""
    from keras_mltsf.data import track_output
    from keras_mltsf.data.frontends import Landmarks

    found = common.clips_from(clips, fps, crop)
    paths = [clip.path for clip in found]
    targets = common.mirrored_in(out, paths, format)
    videos = common.mirrored_in(out, paths, "overlay.mp4") if overlay else {}
    outputs = Outputs("landmarks", overwrite, paths)
    outputs.claim(*targets.values(), *videos.values())
    front_end, failed = Landmarks.usual(), False
    common.tell_assumed_rate(found, front_end.fps)
    front_end.read_ahead(found)
    for clip in found:
        try:
            note = track_output.write_landmarks(
                clip, front_end, outputs, targets[clip.path], videos.get(clip.path)
            )
        except InputError as error:
            tell(f"Error: {error}")
            failed = True
            continue
        print(targets[clip.path], flush=True)
        if note:
            tell(f"{clip.path}: {note}")
    raise Exit(failed)
