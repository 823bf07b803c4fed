"""Options and output that several commands share."""

import json
import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Option

from keras_mltsf.errors import SHOWN_PROBLEMS, InputError
from keras_mltsf.settings import (
    AUTO,
    MAX_BEAM,
    PRESETS,
    ProtocolName,
    Settings,
    load_settings,
    parse_override,
)

if TYPE_CHECKING:
    from keras_mltsf.data import Clip

Model = Annotated[Path, Argument(help="A run folder, a .keras file or an exported build's folder.")]
Manifest = Annotated[Path, Argument(help="A CSV of id,path,glosses.")]
Clips = Annotated[
    list[Path], Argument(help="Videos, frame folders, landmarks, tracks, or folders of them.")
]
Fps = Annotated[float | None, Option(help="The clips' frame rate; needed for folders and arrays.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result of ours.")]
Threads = Annotated[int | None, Option(min=1, max=256, help="For a build; by default up to 4.")]
Beam = Annotated[int | None, Option(min=1, max=MAX_BEAM, help="Beam width; 1 is greedy.")]
Lm = Annotated[Path | None, Option(help="An ARPA gloss model in place of the model's own.")]
Crop = Annotated[str | None, Option(help="The signer's box in pixels: left,top,width,height.")]
Protocol = Annotated[ProtocolName | None, Option(help="The scoring rules.")]
Preset = Annotated[str | None, Option(help=f"{AUTO} (the default), {', '.join(PRESETS)}.")]
Config = Annotated[Path | None, Option(help="A TOML recipe file.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")
]


def settings_from(
    preset: str | None, config: Path | None, overrides: list[str] | None, **options: object
) -> Settings:
    changes = dict(map(parse_override, overrides or []))
    changes |= {f"training.{key}": value for key, value in options.items() if value is not None}
    if {"preset", "config"} & changes.keys():
        raise InputError("choose the preset with --preset and the recipe with --config, not --set")
    return load_settings(preset, config, **changes)


def clips_from(paths: Sequence[Path], fps: float | None, crop: str | None) -> list["Clip"]:
    """The clips at or below some paths, each once."""
    from keras_mltsf.data import Clip
    from keras_mltsf.data.frames import find_clips
    from keras_mltsf.data.manifest import parse_box

    box = parse_box(crop) if crop else None
    found = dict.fromkeys(
        p for path in paths for p in (path.is_dir() and find_clips(path)) or [path]
    )
    return [Clip(path, fps=fps, crop=box) for path in found]


def tell_assumed_rate(clips: Sequence["Clip"], fps: float) -> None:
    from keras_mltsf.data.frames import is_array

    if count := sum(not c.fps and (c.path.is_dir() or is_array(c.path)) for c in clips):
        tell(
            f"Assuming {fps:g} frames a second for {count} folders or arrays; --fps says otherwise."
        )


def mirrored_in(out: Path, paths: Sequence[Path], suffix: str) -> dict[Path, Path]:
    """A file in `out` for each path, in the same layout of folders."""
    whole = [Path(os.path.normpath(path.absolute())) for path in paths]
    if len({path.anchor for path in whole}) > 1:
        raise InputError("the clips lie on several drives; give those of one at a time")
    shared = os.path.commonpath([path.parent for path in whole])
    names = [path.relative_to(shared) for path in whole]
    stems = [name.with_suffix("") for name in names]
    uses = Counter(str(stem).casefold() for stem in stems)
    targets = [
        out / f"{stem if uses[str(stem).casefold()] == 1 else name}.{suffix}"
        for stem, name in zip(stems, names, strict=True)
    ]
    return dict(zip(paths, targets, strict=True))


def refuse_unused(reason: str, **options: object) -> None:
    """Refuses those of the options that were given."""
    if given := [
        name for name, value in options.items() if value is not None and value is not False
    ]:
        names = ", ".join(f"--{name.replace('_', '-')}" for name in given)
        raise InputError(f"{names} would have no effect {reason}")


def tell(message: object) -> None:
    """Progress and problems go to standard error."""
    print(message, file=sys.stderr, flush=True)


def tell_some(notes: Sequence[object]) -> None:
    for note in notes[:SHOWN_PROBLEMS]:
        tell(note)
    if len(notes) > SHOWN_PROBLEMS:
        tell(f"... and {len(notes) - SHOWN_PROBLEMS} more")


def json_line(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), ensure_ascii=False) + "\n"


def print_json(value: object) -> None:
    print(json_line(value), end="", flush=True)


def print_table(rows: list[list[str]]) -> None:
    """The first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
