"""Reading an ELAN file's tiers and media."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from keras_mltsf.data.table import normalise
from keras_mltsf.errors import InputError
from keras_mltsf.files import MAX_TEXT_BYTES

# What stands before the path in file:///home/x, file:///C:/x, file:/x and file://server/x.
_FILE_URL = re.compile(r"^file:(?://(?:localhost)?(?=/))?(?:/*(?=[A-Za-z]:))?")


class Annotation(NamedTuple):
    """Times are seconds on the document's clock."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Tier:
    """A tier. `dangling` counts the annotations that refer to nothing, and so have no time."""

    name: str
    kind: str
    participant: str
    parent: str
    annotations: list[Annotation]
    dangling: int


@dataclass(frozen=True)
class Media:
    """A recording that a document links to.

    Attributes:
        places: where the document last saw the file, likeliest first.
        origin: the second of the file at which the document's clock starts.
    """

    name: str
    places: list[Path]
    origin: float


def read_eaf(path: Path) -> tuple[list[Tier], list[Media]]:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
    try:
        root = ElementTree.parse(path).getroot()
        spans = _spans(root)
        tiers = [
            Tier(
                normalise(tier.attrib["TIER_ID"]),
                tier.get("LINGUISTIC_TYPE_REF", ""),
                normalise(tier.get("PARTICIPANT", "")).strip(),
                normalise(tier.get("PARENT_REF", "")),
                sorted(
                    Annotation(
                        *spans[note.attrib["ANNOTATION_ID"]],
                        note.findtext("ANNOTATION_VALUE", "").strip(),
                    )
                    for note in tier.iterfind("ANNOTATION/*")
                    if note.attrib["ANNOTATION_ID"] in spans
                ),
                sum(n.attrib["ANNOTATION_ID"] not in spans for n in tier.iterfind("ANNOTATION/*")),
            )
            for tier in root.iterfind("TIER")
        ]
        return tiers, [
            _media(entry, path.parent) for entry in root.iterfind("HEADER/MEDIA_DESCRIPTOR")
        ]
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"not a valid ELAN file ({type(error).__name__}: {error})") from None


def _spans(root: ElementTree.Element) -> dict[str, tuple[float, float]]:
    """Every annotation's times. Parts without times of their own share their parent's evenly."""
    times = {
        slot.attrib["TIME_SLOT_ID"]: int(slot.attrib["TIME_VALUE"]) / 1000
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
    }
    spans: dict[str, tuple[float, float]] = {}
    for tier in root.iterfind("TIER"):
        notes = [note.attrib for note in tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")]
        following = {note["TIME_SLOT_REF1"]: note["TIME_SLOT_REF2"] for note in notes}
        for first in [slot for slot in following if slot in times]:
            chain = [following[first]]
            while chain[-1] not in times and chain[-1] in following:
                chain.append(following.pop(chain[-1]))
            if chain[-1] not in times:
                continue
            step = (times[chain[-1]] - times[first]) / len(chain)
            times |= {slot: times[first] + step * n for n, slot in enumerate(chain[:-1], 1)}
        spans |= {
            n["ANNOTATION_ID"]: (times[n["TIME_SLOT_REF1"]], times[n["TIME_SLOT_REF2"]])
            for n in notes
            if n["TIME_SLOT_REF1"] in times and n["TIME_SLOT_REF2"] in times
        }
    waiting = [
        (parent, [note.attrib["ANNOTATION_ID"] for note in notes])
        for tier in root.iterfind("TIER")
        for parent, notes in itertools.groupby(
            tier.iterfind("ANNOTATION/REF_ANNOTATION"), lambda note: note.attrib["ANNOTATION_REF"]
        )
    ]
    while ready := [(parent, parts) for parent, parts in waiting if parent in spans]:
        waiting = [entry for entry in waiting if entry[0] not in spans]
        for parent, parts in ready:
            start, end = spans[parent]
            step = (end - start) / len(parts)
            spans |= {
                part: (start + step * n, start + step * (n + 1)) for n, part in enumerate(parts)
            }
    return spans


def _media(entry: ElementTree.Element, folder: Path) -> Media:
    urls = filter(None, (entry.get("RELATIVE_MEDIA_URL"), entry.get("MEDIA_URL")))
    texts = [_FILE_URL.sub("", url.replace("\\", "/")) for url in urls] or [""]
    places = [folder / text for url in texts for text in (unquote(url), url)]
    name = places[0].name
    return Media(normalise(name), [*places, folder / name], int(entry.get("TIME_ORIGIN", 0)) / 1000)
