"""Glosses as subtitles and ELAN annotations. Whatever a gloss contains stays text."""

import contextlib
import datetime
import html
import mimetypes
import os
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from keras_mltsf.decoding.emissions import Gloss

# SubRip has no escapes, and players act on <tags>, {\overrides} and \N: use look-alikes.
_SUBRIP_SAFE = str.maketrans("<>{}\\", "＜＞｛｝＼")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Text without control characters, which terminals obey and XML forbids."""
    return _CONTROLS.sub("\ufffd", text)


def to_srt(glosses: Sequence[Gloss]) -> str:
    return "".join(
        f"{number}\n{_span(gloss, ',')}\n{printable(gloss.gloss).translate(_SUBRIP_SAFE)}\n\n"
        for number, gloss in enumerate(glosses, 1)
    )


def to_vtt(glosses: Sequence[Gloss]) -> str:
    return "WEBVTT\n\n" + "".join(
        f"NOTE confidence {gloss.confidence:.2f}\n\n"
        f"{_span(gloss, '.')}\n{html.escape(printable(gloss.gloss), quote=False)}\n\n"
        for gloss in glosses
    )


def to_eaf(tiers: dict[str, list[Gloss]], media: Path, folder: Path) -> str:
    """An ELAN document, to be stored in `folder`. Each tier has a child tier of confidences."""

    def add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
        return ElementTree.SubElement(
            parent, tag, {k: printable(str(v)) for k, v in attributes.items()}
        )

    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    root = ElementTree.Element("ANNOTATION_DOCUMENT", AUTHOR="keras_mltsf", DATE=now)
    root.attrib |= {
        "FORMAT": "3.0",
        "VERSION": "3.0",
        "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
    }
    header = add(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    descriptor = add(
        header,
        "MEDIA_DESCRIPTOR",
        MEDIA_URL=media.resolve().as_uri(),
        MIME_TYPE=mimetypes.guess_type(media.name)[0] or "unknown",
    )
    with contextlib.suppress(ValueError):  # there is no way from one Windows drive to another
        relative = Path(os.path.relpath(media.resolve(), folder.resolve())).as_posix()
        descriptor.set("RELATIVE_MEDIA_URL", printable(f"./{relative}"))
    slots, count = add(root, "TIME_ORDER"), 0
    for name, glosses in tiers.items():
        tier = add(root, "TIER", TIER_ID=name, LINGUISTIC_TYPE_REF="gloss")
        child = add(
            root,
            "TIER",
            TIER_ID=f"{name} confidence",
            LINGUISTIC_TYPE_REF="confidence",
            PARENT_REF=name,
        )
        for gloss in glosses:
            first, second = count + 1, count + 2
            count += 2
            add(slots, "TIME_SLOT", TIME_SLOT_ID=f"ts{first}", TIME_VALUE=round(gloss.start * 1000))
            add(slots, "TIME_SLOT", TIME_SLOT_ID=f"ts{second}", TIME_VALUE=round(gloss.end * 1000))
            timed = add(
                add(tier, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=f"a{first}",
                TIME_SLOT_REF1=f"ts{first}",
                TIME_SLOT_REF2=f"ts{second}",
            )
            note = add(
                add(child, "ANNOTATION"),
                "REF_ANNOTATION",
                ANNOTATION_ID=f"a{second}",
                ANNOTATION_REF=f"a{first}",
            )
            add(timed, "ANNOTATION_VALUE").text = printable(gloss.gloss)
            add(note, "ANNOTATION_VALUE").text = f"{gloss.confidence:.2f}"
    add(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="gloss", TIME_ALIGNABLE="true")
    link = "Symbolic_Association"
    add(
        root,
        "LINGUISTIC_TYPE",
        LINGUISTIC_TYPE_ID="confidence",
        TIME_ALIGNABLE="false",
        CONSTRAINTS=link,
    )
    add(root, "CONSTRAINT", STEREOTYPE=link, DESCRIPTION="One value for each parent annotation")
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _span(gloss: Gloss, point: str) -> str:
    def clock(seconds: float) -> str:
        whole, milli = divmod(round(seconds * 1000), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milli:03}"

    return f"{clock(gloss.start)} --> {clock(gloss.end)}"
