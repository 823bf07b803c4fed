"""Long recordings annotated in ELAN, cut into sentences."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from keras_mltsf.data.corpora.eaf import Annotation, Media, Tier, read_eaf
from keras_mltsf.data.frames import VIDEO_SUFFIXES, is_array
from keras_mltsf.data.manifest import Clip, Row, as_gloss
from keras_mltsf.data.table import normalise
from keras_mltsf.errors import InputError, refuse

MAX_SECONDS = 20.0
"""Signing without a pause is cut at its widest gaps to pieces no longer than this."""


@dataclass(frozen=True)
class Choices:
    """Names may hold the wildcards * and ?.

    Attributes:
        tiers: the gloss tiers. By default those with "gloss" in their name or type.
        media: the video's file name, in which {participant} stands for the tier's participant.
        pause: seconds without a gloss that end a clip, where no sentence tier does.
    """

    tiers: Sequence[str] = ()
    sentence_tier: str | None = None
    media: str | None = None
    pause: float = 1.0


def elan_rows(root: Path, choices: Choices, note: Callable[[str], None]) -> list[Row]:
    """Rows for an `.eaf` file or all below a folder. What is left out is told to `note`."""
    folder = root if root.is_dir() else root.parent
    files: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.rglob("[!.]*")):
        files[normalise(path.name).casefold()].append(path)
    documents = (
        [p for name in files if name.endswith(".eaf") for p in files[name]]
        if root.is_dir()
        else [root]
    )
    if not documents:
        raise InputError(f"{root}: found no .eaf file")
    rows: list[Row] = []
    problems = []
    for path in documents:
        try:
            rows += _document_rows(path, path.relative_to(folder), choices, files, note)
        except InputError as error:
            problems.append(error)
    refuse(problems)
    if not rows:
        raise InputError(f"{root}: no gloss tier has any glosses; choose tiers with --tier")
    return rows


def _document_rows(
    path: Path,
    name: Path,
    choices: Choices,
    files: dict[str, list[Path]],
    note: Callable[[str], None],
) -> Iterator[Row]:
    tiers, media = read_eaf(path)
    sentence_tiers = [tier for tier in tiers if _matches(tier.name, choices.sentence_tier or "")]
    chosen = [
        tier for tier in tiers if tier not in sentence_tiers and _is_gloss_tier(tier, choices)
    ]
    listing = ", ".join(repr(tier.name) for tier in tiers)
    if not chosen:
        note(f"{path}: left out, as it has no such gloss tier; --tier can choose from {listing}")
        return
    if choices.sentence_tier and not sentence_tiers:
        note(f"{path}: cut at pauses, as it has no such sentence tier; it has {listing}")
    people = sorted({tier.participant for tier in chosen if tier.annotations})
    videos = {person: _choose_media(path, media, person, choices.media) for person in people}
    if len({video.name for video in videos.values()}) < len(people):
        note(f"{path}: several participants share a video; give each a box in a crop column")
    for person, video in videos.items():
        file = _find_media(path, video, files)
        signs = _merge_hands([tier for tier in chosen if tier.participant == person])
        own = [tier for tier in sentence_tiers if tier.participant == person]
        spans = sorted(
            a
            for t in own or [t for t in sentence_tiers if not t.participant]
            for a in t.annotations
        )
        for start, end, part in sorted(_cut(signs, spans, choices.pause)):
            if not all(sign.text for sign in part) or start + video.origin < 0 or end <= start:
                note(f"{path}: left out {start:g} to {end:g} s, as a sign has no gloss or no video")
                continue
            clip = Clip(file, start + video.origin, end + video.origin)
            id_ = "-".join(
                filter(None, (name.with_suffix("").as_posix(), person, f"{start:09.3f}"))
            )
            yield Row(id_, clip, tuple(as_gloss(sign.text) for sign in part), person)


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name.casefold(), normalise(pattern).casefold().replace("[", "[[]"))


def _is_gloss_tier(tier: Tier, choices: Choices) -> bool:
    if choices.tiers:
        return any(_matches(tier.name, pattern) for pattern in choices.tiers)
    return "gloss" in (tier.name + tier.kind).casefold() and tier.kind != "confidence"


def _choose_media(path: Path, media: list[Media], person: str, pattern: str | None) -> Media:
    found = [
        m for m in media if Path(m.name).suffix.lower() in VIDEO_SUFFIXES or is_array(Path(m.name))
    ]
    if pattern or (person and len(found) > 1):
        wanted = (pattern or "*{participant}*").replace("{participant}", person)
        found = [entry for entry in found if _matches(entry.name, wanted)]
    if len(found) != 1:
        raise InputError(
            f"{path}: cannot tell which video shows {person or 'the signer'}; choose with --media "
            f"from {', '.join(repr(entry.name) for entry in media) or 'none, as none is linked'}"
        )
    return found[0]


def _find_media(path: Path, media: Media, files: dict[str, list[Path]]) -> Path:
    found = [place for place in media.places if place.is_file()][:1] or files.get(
        media.name.casefold(), []
    )
    if len(found) != 1:
        raise InputError(
            f"{path}: its video {media.name!r} has moved, and {len(found)} files of that name lie "
            "below the corpus folder; put it beside the .eaf file"
        )
    return found[0]


def _merge_hands(tiers: Sequence[Tier]) -> list[Annotation]:
    """One signer's glosses in time order. The same gloss at once on two tiers is one sign."""
    signs: list[Annotation] = []
    latest: dict[str, tuple[int, set[str]]] = {}
    for sign, tier in sorted((a, own.name) for own in tiers for a in own.annotations):
        index, hands = latest.get(sign.text, (0, {tier}))
        if tier not in hands and sign.start < signs[index].end:
            signs[index] = signs[index]._replace(end=max(sign.end, signs[index].end))
            hands.add(tier)
        else:
            latest[sign.text] = len(signs), {tier}
            signs.append(sign)
    return signs


def _cut(
    signs: list[Annotation], sentences: list[Annotation], pause: float
) -> Iterator[tuple[float, float, list[Annotation]]]:
    """Clips of whole signs. Time outside sentences and glosses is in no clip: it may hold signs."""
    starts = [sentence.start for sentence in sentences]

    def sentence_of(sign: Annotation) -> tuple[int, bool]:
        middle = (sign.start + sign.end) / 2
        index = bisect.bisect_right(starts, middle) - 1
        return index, index >= 0 and middle < sentences[index].end

    for (index, inside), group in itertools.groupby(signs, sentence_of):
        own = list(group)
        for part in [own] if inside else _at_pauses(own, pause):
            bounds = [*part, sentences[index]] if inside else part
            yield min(a.start for a in bounds), max(a.end for a in bounds), part


def _at_pauses(signs: list[Annotation], pause: float) -> list[list[Annotation]]:
    done, todo = [], [signs]
    while todo:
        part = todo.pop()
        ends = list(itertools.accumulate((sign.end for sign in part), max))
        gaps = [sign.start - end for sign, end in zip(part[1:], ends, strict=False)]
        cuts = [n for n, gap in enumerate(gaps, 1) if gap >= pause]
        if not cuts and gaps and ends[-1] - part[0].start > MAX_SECONDS:
            middle = range(len(gaps) // 4, len(gaps) - len(gaps) // 4)
            cuts = [1 + max(middle, key=gaps.__getitem__)]
        if cuts:
            todo += [part[a:b] for a, b in itertools.pairwise([0, *cuts, len(part)])]
        else:
            done.append(part)
    return done
