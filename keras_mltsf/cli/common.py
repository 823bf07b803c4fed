"""Options and output that several commands share."""

import json
import sys
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

from keras_mltsf.errors import InputError
from keras_mltsf.settings import (
    DEFAULT_PRESET,
    MAX_BEAM,
    PRESETS,
    ProtocolName,
    Settings,
    load_settings,
    parse_override,
)

Model = Annotated[Path, Argument(help="A run folder, a .keras file or an exported build's folder.")]
Manifest = Annotated[Path, Argument(help="A CSV of id,path,glosses.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]
Threads = Annotated[int | None, Option(min=1, max=256, help="For a build; by default up to 4.")]
Beam = Annotated[int | None, Option(min=1, max=MAX_BEAM, help="Beam width; 1 is greedy.")]
Lm = Annotated[Path | None, Option(help="An ARPA gloss model in place of the model's own.")]
Crop = Annotated[str | None, Option(help="The signer's box in pixels: left,top,width,height.")]
Protocol = Annotated[ProtocolName | None, Option(help="The scoring rules.")]
Preset = Annotated[str | None, Option(help=f"{', '.join(PRESETS)}; by default {DEFAULT_PRESET}.")]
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


def tell(message: object) -> None:
    """Progress and problems go to standard error."""
    print(message, file=sys.stderr, flush=True)


def json_line(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), ensure_ascii=False) + "\n"


def print_json(value: object) -> None:
    print(json_line(value), end="", flush=True)


def print_table(rows: list[list[str]]) -> None:
    """The first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
