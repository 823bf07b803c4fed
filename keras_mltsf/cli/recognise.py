"""`mltsf transcribe`, `mltsf align` and `mltsf live`."""

import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Exit, Option

import keras_mltsf
from keras_mltsf.cli import common
from keras_mltsf.cli.common import tell
from keras_mltsf.errors import InputError
from keras_mltsf.files import write_text
from keras_mltsf.outputs import Outputs
from keras_mltsf.parallel import as_they_come, or_its_error

Out = Annotated[Path | None, Option(help="A folder to get a file for each recording.")]


def transcribe(
    model: common.Model,
    clips: common.Clips,
    format: Literal["text", "json", "srt", "vtt", "eaf"] = "text",
    out: Out = None,
    crop: common.Crop = None,
    fps: common.Fps = None,
    top: Annotated[
        int | None, Option(min=1, help="Also rank so many glosses as each clip's only sign.")
    ] = None,
    beam: common.Beam = None,
    lm: common.Lm = None,
    threads: common.Threads = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Recognise the glosses of recordings. Exits with 1 if any could not be read."""
    if top and format not in ("text", "json"):
        raise InputError(f"--top needs the format text or json, not {format}")
    found = common.clips_from(clips, fps, crop)
    paths = [clip.path for clip in found]
    outputs = Outputs("captions", overwrite, [*paths, lm])
    targets = _targets(paths, format, out, overwrite)
    outputs.claim(*targets.values())
    recognizer, failed = keras_mltsf.Recognizer(model, threads, beam, lm), 0
    common.tell_assumed_rate(found, recognizer.card.preprocessing.fps)
    recognizer.read_ahead(found)
    recognise = or_its_error(lambda clip: recognizer.transcribe_and_rank(clip, top or 0))
    for clip, result in zip(found, as_they_come(recognise, found, "Transcribing"), strict=True):
        if isinstance(result, InputError):
            tell(f"Error: {result}")
            failed += 1
            continue
        glosses, ranking = result
        target, named = targets[clip.path], len(paths) > 1 and not out
        _emit(_render(format, clip.path, glosses, ranking, target, named), target, outputs)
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
    from keras_mltsf.data import Row, read_manifest
    from keras_mltsf.decoding.emissions import Gloss
    from keras_mltsf.runtime.captions import to_eaf

    recordings = defaultdict(list)
    for row in read_manifest(manifest):
        recordings[row.clip.path].append(row)
    outputs = Outputs("an alignment", overwrite, [*recordings, manifest])
    targets = _targets(list(recordings), format, out, overwrite)
    outputs.claim(*targets.values())
    recognizer, failed = keras_mltsf.Recognizer(model, threads), False
    for rows in recordings.values():
        rows.sort(key=lambda row: row.clip.start)
    in_order = [row for rows in recordings.values() for row in rows]
    recognizer.read_ahead([row.clip for row in in_order])

    def timed(row: Row) -> list[Gloss]:
        return recognizer.align(row.clip, row.glosses)

    results = as_they_come(or_its_error(timed), in_order, "Aligning")
    for path, rows in recordings.items():
        lines, tiers = [], defaultdict[str, list](list)
        for row, glosses in zip(rows, results, strict=False):
            if isinstance(glosses, InputError):
                tell(f"Error: {row.problem(glosses)}")
                failed = True
                continue
            lines.append(common.json_line({"id": row.id, "path": str(path), "glosses": glosses}))
            tier = f"gloss {row.signer}".strip()
            while glosses and tiers[tier] and tiers[tier][-1].end > glosses[0].start:
                tier += "+"  # annotations on one tier cannot overlap
            tiers[tier] += glosses
        if lines:
            folder = (targets[path] or path).parent
            text = to_eaf(tiers, path, folder) if format == "eaf" else "".join(lines)
            _emit(text, targets[path], outputs)
    results.close()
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
        common.refuse_unused("without --out", overwrite=overwrite)
        if len(paths) > 1 and format not in ("text", "json"):
            raise InputError(
                f"each recording needs its own {format} file; name a folder with --out"
            )
        return dict.fromkeys(paths)
    return dict(common.mirrored_in(out, paths, "txt" if format == "text" else format))


def _render(
    format: str,
    path: Path,
    glosses: list[Any],
    ranking: list[Any],
    target: Path | None,
    named: bool,
) -> str:
    from keras_mltsf.runtime import captions

    if format == "json":
        top = {"top": ranking} if ranking else {}
        return common.json_line({"path": str(path), "glosses": glosses} | top)
    if format == "eaf":
        return captions.to_eaf({"gloss": glosses}, path, (target or path).parent)
    if format == "text":
        words = captions.printable(" ".join(gloss.gloss for gloss in glosses))
        lines = [f"{captions.printable(str(path))}\t{words}" if named else words]
        lines += [f"  {c.probability:.2f}  {captions.printable(c.gloss)}" for c in ranking]
        return "\n".join(lines) + "\n"
    return captions.to_srt(glosses) if format == "srt" else captions.to_vtt(glosses)


def _emit(text: str, target: Path | None, outputs: Outputs) -> None:
    if target:
        with outputs.writing(target):
            write_text(target, text)
    print(f"{target}\n" if target else text, end="", flush=True)
