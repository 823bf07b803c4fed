"""Phone labels in .lab, .phn and TextGrid files."""

from collections.abc import Sequence
from pathlib import Path

from praatio import textgrid
from praatio.utilities.errors import PraatioException

from keras_mltsf.errors import InputError
from keras_mltsf.files import atomic_file, read_text
from keras_mltsf.lid.rhythm import Interval

HTK_TICKS = 10_000_000


def read_phones(path: Path, sample_rate: int, tier: str = "phones") -> list[Interval]:
    """Festival's `.lab` gives end times, HTK's gives ticks or seconds, and `.phn` gives samples."""
    is_grid = path.suffix.lower() == ".textgrid"
    phones = _read_textgrid(path, tier) if is_grid else _read_lines(path, sample_rate)
    if not phones:
        raise InputError(f"{path}: holds no phones")
    return phones


def _read_lines(path: Path, sample_rate: int) -> list[Interval]:
    lines = [line.split() for line in read_text(path).split("\n")]
    festival = ["#"] in lines
    first = lines.index(["#"]) + 1 if festival else 0
    phones: list[Interval] = []
    for number, fields in enumerate(lines[first:], first + 1):
        try:
            if fields and festival:
                phones.append(
                    Interval(phones[-1].end if phones else 0.0, float(fields[0]), fields[2])
                )
            elif fields:
                whole = sample_rate if path.suffix.lower() == ".phn" else HTK_TICKS
                unit = 1 if "." in fields[0] + fields[1] else whole
                phones.append(Interval(float(fields[0]) / unit, float(fields[1]) / unit, fields[2]))
        except (ValueError, IndexError):
            raise InputError(f"{path}, line {number}: expected two numbers and a phone") from None
    return phones


def write_textgrid(path: Path, found: Sequence[Interval]) -> None:
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("rhythm", [i for i in found if i.kind], 0, found[-1].end))
    with atomic_file(path) as partial:
        grid.save(str(partial), "long_textgrid", includeBlankSpaces=True)


def _read_textgrid(path: Path, tier: str) -> list[Interval]:
    try:
        grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False)
    except (PraatioException, OSError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not a readable TextGrid ({error})") from None
    names = [
        name for name in grid.tierNames if isinstance(grid.getTier(name), textgrid.IntervalTier)
    ]
    if tier not in names and len(names) != 1:
        raise InputError(
            f"{path}: has no tier {tier!r}; choose with --tier from {', '.join(names)}"
        )
    return [Interval(*entry) for entry in grid.getTier(tier if tier in names else names[0]).entries]
