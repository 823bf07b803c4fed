"""Long recordings annotated in ELAN, cut into sentences."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_mltsf.data.corpora.eaf import Annotation, Media, Tier, read_eaf
from keras_mltsf.data.corpora.elan_people import (
    Person,
    by_person,
    gloss_tiers,
    listing,
    matches,
    person_of,
    video_of,
)
from keras_mltsf.data.manifest import Clip, Row, as_gloss
from keras_mltsf.data.table import normalise
from keras_mltsf.errors import InputError, refuse

SHOWN_TIERS = 100
MAX_SECONDS = 20.0
"""Signing without a pause is cut at its widest gaps to pieces no longer than this."""


@dataclass(frozen=True)
class Choices:
    """Names may hold the wildcards * and ?.

    Attributes:
        tiers: the gloss tiers. By default those with "gloss" in their name or type.
        media: the video's file name, in which {participant} and {mark} stand for a `Person`'s.
        pause: seconds without a gloss that end a clip, where no sentence tier does.
    """

    tiers: Sequence[str] = ()
    sentence_tier: str | None = None
    media: str | None = None
    pause: float = 1.0


def elan_rows(root: Path, choices: Choices, note: Callable[[str], None]) -> list[Row]:
    """Rows for an `.eaf` file or all below a folder. Choices and gaps are told to `note`."""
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
    problems: list[object] = []
    names: set[str] = set()
    for path in documents:
        try:
            tiers, media = read_eaf(path)
            names |= {tier.name for tier in tiers}
            document = _Document(path, tiers, media, choices, note)
            rows += document.rows(path.relative_to(folder).with_suffix("").as_posix(), files)
        except InputError as error:
            problems.append(f"{path}: {error}")
    refuse(problems)
    known = ", ".join(map(repr, sorted(names)[:SHOWN_TIERS]))
    if len(names) > SHOWN_TIERS:
        known += f" and {len(names) - SHOWN_TIERS} more"
    for pattern in filter(None, (*choices.tiers, choices.sentence_tier)):
        if not any(matches(name, pattern) for name in names):
            raise InputError(f"{root}: no tier matches {pattern!r}; there are {known}")
    if not rows:
        raise InputError(f"{root}: found no glosses; choose tiers with --tier from {known}")
    return rows


@dataclass(frozen=True)
class _Document:
    path: Path
    tiers: list[Tier]
    media: list[Media]
    choices: Choices
    tell: Callable[[str], None]

    def note(self, message: str) -> None:
        self.tell(f"{self.path}: {message}")

    def rows(self, name: str, files: dict[str, list[Path]]) -> Iterator[Row]:
        choices, tiers = self.choices, self.tiers
        sentences = [tier for tier in tiers if matches(tier.name, choices.sentence_tier or "")]
        chosen = gloss_tiers([tier for tier in tiers if tier not in sentences], choices.tiers)
        refuse([
            f"{tier.dangling} annotations of the tier {tier.name!r} refer to nothing"
            for tier in (*chosen, *sentences) if tier.dangling
        ])  # fmt: skip
        people = by_person(chosen, tiers, named=bool(choices.tiers))
        if not people:
            self.note(f"left out, as it has no glosses; --tier can choose from {listing(tiers)}")
        for person, video in self._videos(list(people)).items():
            file = _find_media(video, files)
            own = [t for t in self._sentences_of(person, sentences, len(people)) if t.annotations]
            signer = person.participant or (person.mark and f"{name} {person.mark}")
            whose = f"for {person}, " if str(person) else ""
            self.note(
                f"{whose}glosses from {listing(people[person])}, cut at "
                f"{listing(own) or 'pauses'}, in {video.name!r}"
            )
            spans = _sentence_spans(own)
            for start, end, part in sorted(
                _cut(_merge_hands(people[person]), spans, choices.pause)
            ):
                if not all(sign.text for sign in part) or start + video.origin < 0 or end <= start:
                    self.note(
                        f"left out {start:g} to {end:g} s, as a sign has no gloss or no video"
                    )
                    continue
                clip = Clip(file, start + video.origin, end + video.origin)
                id_ = "-".join(filter(None, (name, str(person), f"{start:09.3f}")))
                yield Row(id_, clip, tuple(as_gloss(sign.text) for sign in part), signer)

    def _videos(self, people: list[Person]) -> dict[Person, Media]:
        videos = {person: video_of(person, self.media, self.choices.media) for person in people}
        if len({video.name for video in videos.values()}) < len(people):
            if self.choices.media and len(self.media) > 1:
                raise InputError(
                    f"--media gives {' and '.join(map(str, people))} the same of several videos; "
                    "use {participant} or {mark} in it, or take one signer at a time with --tier"
                )
            self.note("several signers share a video; give each a box in a crop column")
        return videos

    def _sentences_of(self, person: Person, sentences: list[Tier], people: int) -> list[Tier]:
        """The signer's own sentence tiers, or else those that can be nobody else's."""
        owners = [(tier, person_of(tier, self.tiers)) for tier in sentences]

        def is_own(owner: Person) -> bool:
            if owner.participant and person.participant:
                return owner.participant == person.participant
            return bool(owner.mark) and owner.mark == person.mark

        alone = people == 1 and len({owner for _, owner in owners}) == 1 and not str(person)
        own = [tier for tier, owner in owners if is_own(owner)]
        return own or [tier for tier, owner in owners if alone or not str(owner)]


def _find_media(media: Media, files: dict[str, list[Path]]) -> Path:
    found = [place for place in media.places if place.is_file()][:1] or files.get(
        media.name.casefold(), []
    )
    if len(found) != 1:
        there = f"{len(found)} files of that name lie" if found else "no file of that name lies"
        raise InputError(
            f"its video {media.name!r} has moved, and {there} below the corpus folder; put it "
            "beside the .eaf file under that name"
        )
    return found[0]


def _sentence_spans(tiers: Sequence[Tier]) -> list[Annotation]:
    """In time order. A clip of a sentence that overlaps another would show signs that it lacks."""
    owners = {span._replace(text=""): tier.name for tier in tiers for span in tier.annotations}
    spans = sorted(owners)
    for one, other in itertools.pairwise(spans):
        if other.start < one.end and owners[one] != owners[other]:
            raise InputError(
                f"the sentence tiers {owners[one]!r} and {owners[other]!r} divide the signing "
                f"differently at {other.start:g} s; name one of them with --sentence-tier"
            )
    return spans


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
