"""`mltsf transcribe`, `mltsf align` and `mltsf live`."""

import os
import signal
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

import keras_mltsf
from keras_mltsf.cli import common
from keras_mltsf.cli.common import tell
from keras_mltsf.errors import InputError
from keras_mltsf.files import protect, write_text

Out = Annotated[Path | None, Option(help="A folder to get a file for each recording.")]


def transcribe(
    model: common.Model,
    clips: Annotated[
        list[Path], Argument(help="Videos, frame folders, tracks, or folders of them.")
    ],
    format: Literal["text", "json", "srt", "vtt", "eaf"] = "text",
    out: Out = None,
    crop: common.Crop = None,
    fps: Annotated[float | None, Option(help="The rate of frame folders and tracks.")] = None,
    beam: common.Beam = None,
    lm: common.Lm = None,
    threads: common.Threads = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Recognise the glosses of recordings. Exits with 1 if any could not be read."""
    from keras_mltsf.data import Clip
    from keras_mltsf.data.frames import find_clips, is_array, is_pose
    from keras_mltsf.data.manifest import parse_box
    from keras_mltsf.progress import with_progress

    box = parse_box(crop) if crop else None
    paths = list(
        dict.fromkeys(p for clip in clips for p in (clip.is_dir() and find_clips(clip)) or [clip])
    )
    targets = _targets(paths, format, out, overwrite)
    recognizer, failed = keras_mltsf.Recognizer(model, threads, beam, lm), 0
    for path in with_progress(paths, "Transcribing", len(paths)):
        try:
            rate = fps if path.is_dir() or is_array(path) or is_pose(path) else None
            glosses = recognizer.transcribe(Clip(path, fps=rate, crop=box))
        except InputError as error:
            tell(f"Error: {error}")
            failed += 1
            continue
        _emit(
            _render(format, path, glosses, targets[path], named=len(paths) > 1 and not out),
            targets[path],
        )
    if failed and len(paths) > 1:
        tell(f"{failed} of {len(paths)} clips failed.")
    raise Exit(bool(failed))


def align(
    model: common.Model,
    manifest: common.Manifest,
    format: Literal["json", "eaf"] = "json",
    out: Out = None,
    threads: common.Threads = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Give each gloss of a manifest its start and end. Exits with 1 if any clip failed."""
    from keras_mltsf.data import read_manifest
    from keras_mltsf.progress import with_progress
    from keras_mltsf.runtime.captions import to_eaf

    recordings = defaultdict(list)
    for row in read_manifest(manifest):
        recordings[row.clip.path].append(row)
    targets = _targets(list(recordings), format, out, overwrite)
    recognizer, failed = keras_mltsf.Recognizer(model, threads), False
    for path, rows in with_progress(recordings.items(), "Aligning", len(recordings)):
        lines, tiers = [], defaultdict[str, list](list)
        for row in sorted(rows, key=lambda row: row.clip.start):
            try:
                glosses = recognizer.align(row.clip, row.glosses)
            except InputError as error:
                tell(f"Error: {row.problem(error)}")
                failed = True
                continue
            lines.append(common.json_line({"id": row.id, "path": str(path), "glosses": glosses}))
            tier = f"gloss {row.signer}".strip()
            while glosses and tiers[tier] and tiers[tier][-1].end > glosses[0].start:
                tier += "+"  # annotations on one tier cannot overlap
            tiers[tier] += glosses
        if lines:
            folder = (targets[path] or path).parent
            _emit(to_eaf(tiers, path, folder) if format == "eaf" else "".join(lines), targets[path])
    raise Exit(failed)


def live(
    model: common.Model,
    source: Annotated[str, Option(help="A camera's number or device, or a file.")] = "0",
    crop: common.Crop = None,
    beam: common.Beam = None,
    threads: common.Threads = None,
) -> None:
    """Show glosses from a camera, or a file at its real pace, as they become final."""
    from keras_mltsf.data import Clip
    from keras_mltsf.data.manifest import parse_box
    from keras_mltsf.runtime import live as running
    from keras_mltsf.runtime.captions import printable

    box = parse_box(crop) if crop else None
    recognizer = keras_mltsf.Recognizer(model, threads, beam)
    fps = recognizer.card.preprocessing.fps
    if source.isdecimal() or Path(source).is_char_device():
        frames = running.camera_frames(int(source) if source.isdecimal() else source)
    else:
        frames = running.paced_frames(Clip(Path(source)), recognizer.card.preprocessing)
    stop, line, warned = threading.Event(), "", False
    signal.signal(signal.SIGINT, lambda *_: stop.set())
    wipe = "\r\x1b[K" if sys.stderr.isatty() else ""
    for status in running.follow(recognizer, frames, stop, box):
        print(wipe, end="", file=sys.stderr, flush=True)
        if status.skipped and not warned:
            warned = True
            tell(
                "This machine cannot keep up: some frames are skipped, and the last features held."
            )
        for gloss in status.glosses:
            print(f"{gloss.start:8.2f} {gloss.end:8.2f}  {printable(gloss.gloss)}", flush=True)
        delay = recognizer.network.lookahead_frames / fps + max(status.lag, 0)
        rate = max(status.frames - 1, 0) / max(status.seconds, 1e-3)
        line = f"{rate:.1f} frames/s, delay {delay:.2f} s, "
        line += f"{status.skipped} of {status.frames} frames skipped"
        print(line * bool(wipe), end="", file=sys.stderr, flush=True)
    tell(wipe + line)


def _targets(
    paths: Sequence[Path], format: str, out: Path | None, overwrite: bool
) -> dict[Path, Path | None]:
    """Where each result goes; None is standard output. Folders are mirrored in `out`."""
    if out is None:
        if len(paths) > 1 and format not in ("text", "json"):
            raise InputError(
                f"each recording needs its own {format} file; name a folder with --out"
            )
        return dict.fromkeys(paths)
    whole = [Path(os.path.normpath(path.absolute())) for path in paths]
    shared = os.path.commonpath([path.parent for path in whole])
    names = [path.relative_to(shared) for path in whole]
    stems = [name.with_suffix("") for name in names]
    uses = Counter(str(stem).casefold() for stem in stems)
    suffix = "txt" if format == "text" else format
    targets = [
        out / f"{stem if uses[str(stem).casefold()] == 1 else name}.{suffix}"
        for stem, name in zip(stems, names, strict=True)
    ]
    for target in targets:
        protect(target, overwrite)
    return dict(zip(paths, targets, strict=True))


def _render(format: str, path: Path, glosses: list[Any], target: Path | None, named: bool) -> str:
    from keras_mltsf.runtime import captions

    if format == "json":
        return common.json_line({"path": str(path), "glosses": glosses})
    if format == "eaf":
        return captions.to_eaf({"gloss": glosses}, path, (target or path).parent)
    if format == "text":
        words = captions.printable(" ".join(gloss.gloss for gloss in glosses))
        return f"{captions.printable(str(path))}\t" * named + words + "\n"
    return captions.to_srt(glosses) if format == "srt" else captions.to_vtt(glosses)


def _emit(text: str, target: Path | None) -> None:
    if target:
        write_text(target, text)
    print(f"{target}\n" if target else text, end="", flush=True)
