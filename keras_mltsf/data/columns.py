"""A manifest's further columns, and labels written in another system's way."""

import re
from collections.abc import Sequence

from keras_mltsf.data.table import Table
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.files import StrPath

# The names of columns that would mean one of ours, as lower-case words.
_UNIT = r"(?: ?(?:time|at|s|secs?|seconds|ms|frames?|idx|index))*"
_MEANINGS = {
    "start": rf"(?:.* |time|frame)?(?:start|begin|onset){_UNIT}(?: .*)?|(?:from|offset){_UNIT}",
    "end": rf"(?:.* |time|frame)?(?:end|stop|until|finish|duration){_UNIT}(?: .*)?|to{_UNIT}",
    "fps": r"(?:.* )?(?:fps|frame ?rate)(?: .*)?",
    "crop": r"(?:.* )?(?:crop|b?box|roi)(?: .*)?",
    "signer": r"(?:signer|speaker|participant)s? ?(?:id|name|no|number)?",
}
_SEPARATORS = "/,;|、，"


def check_columns(table: Table, path: StrPath) -> None:
    """Refuses a column that looks meant for us, unless ours is there too."""
    problems = []
    for column in (name for name in table.header if name not in _MEANINGS and name[:1] != "#"):
        words = re.sub(r"[^a-z]+", " ", column).strip()
        for ours, pattern in _MEANINGS.items():
            misspelt = len(ours) > 4 and sorted(words) == sorted(ours)
            if ours == "end" and words.startswith("duration") and "start" not in table.header:
                continue  # that of the whole clip
            if (misspelt or re.fullmatch(pattern, words)) and ours not in table.header:
                unit = ", in seconds" if ours in ("start", "end") else ""
                problems.append(
                    f"{path}: the column {column!r} would be ignored; give it as {ours!r}{unit}, "
                    "or start its name with # if it is a note"
                )
    splits = sorted({cells["split"] for _, cells in table.rows} - {""})
    if len(splits) > 1:
        problems.append(
            f"{path}: the column 'split' would be ignored, and mixes {', '.join(splits[:4])}; give "
            "each split a manifest of its own"
        )
    refuse(problems)


def check_labels(labels: Sequence[str], path: StrPath) -> None:
    """Refuses labels whose glosses are parted by something other than spaces."""
    for label in labels:
        if re.fullmatch(r"""[\[(]\s*(['"]).*\1,?\s*[\])]""", label):
            raise InputError(f"{path}: the label {label} is a list; write its glosses with spaces")
    for mark in _SEPARATORS:
        # A gloss such as HE/SHE may hold one. A separator stands wherever a space would.
        parted = [
            label for label in labels
            if mark in label and not any(" " in part.strip() for part in label.split(mark))
        ]  # fmt: skip
        if 2 * len(parted) > len(labels):
            raise InputError(
                f"{path}: labels such as {parted[0]!r} part their glosses with {mark!r}; use spaces"
            )
