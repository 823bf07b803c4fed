"""Which of an ELAN document's tiers hold glosses, whose they are, and which video shows whom."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from keras_mltsf.data.corpora.eaf import Media, Tier
from keras_mltsf.data.frames import is_clip_file
from keras_mltsf.data.table import normalise
from keras_mltsf.errors import InputError

_GLOSS = re.compile(r"gloss|glosa|lexem_geb")
_HANDS = re.compile(
    r"[lr]h?|left|right|both|(?:non)?(?:dh|dom(?:inant)?)|non|ndh?|strong|weak|main|hands?|id"
    r"|(?:id)?(?:gloss(?:es)?|glosa)[lr]?"
)
_MARK = re.compile(r"[a-d]|(?:s|p|signer|participant)?[0-9]{1,3}")


@dataclass(frozen=True)
class Person:
    """Someone whose tiers share a participant, and a mark in their names such as A or S1."""

    participant: str
    mark: str

    def __str__(self) -> str:
        return self.participant or self.mark


def matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name.casefold(), normalise(pattern).casefold().replace("[", "[[]"))


def gloss_tiers(tiers: Sequence[Tier], patterns: Sequence[str]) -> list[Tier]:
    """Those that match, or look like glosses. A tier below another of them only describes it."""
    if patterns:
        found = [t for t in tiers if any(matches(t.name, pattern) for pattern in patterns)]
    else:
        found = [t for t in tiers if _GLOSS.search(f"{t.name} {t.kind}".casefold())]
    return [tier for tier in found if not any(up in found for up in _ancestors(tier, tiers))]


def person_of(tier: Tier, tiers: Sequence[Tier]) -> Person:
    line = [tier, *_ancestors(tier, tiers)]
    participant = next((own.participant for own in line if own.participant), "")
    marks = (word for own in line for word in _words(own.name)[::-1] if _MARK.fullmatch(word))
    return Person(participant, next(marks, "").upper())


def by_person(
    chosen: Sequence[Tier], tiers: Sequence[Tier], named: bool
) -> dict[Person, list[Tier]]:
    """Each signer's tiers. Unless they were `named`, they may differ only in the hand."""
    people: dict[Person, list[Tier]] = {}
    for tier in (tier for tier in chosen if tier.annotations):
        person = person_of(tier, tiers)
        same = (p for p in people if person.participant and p.participant == person.participant)
        people.setdefault(next(same, person), []).append(tier)
    for own in people.values():
        rests = {
            frozenset(w for w in _words(t.name) if not (_HANDS.fullmatch(w) or _MARK.fullmatch(w)))
            for t in own
        }
        if len(rests) > 1 and not named:
            raise InputError(
                f"cannot tell whether {listing(own)} are the two hands of one signer; "
                "name the tiers of one signer's glosses with --tier"
            )
    return people


def video_of(person: Person, media: Sequence[Media], pattern: str | None) -> Media:
    found = [entry for entry in media if is_clip_file(Path(entry.name))]
    if pattern:
        wanted = pattern.replace("{participant}", person.participant).replace("{mark}", person.mark)
        found = [entry for entry in found if matches(entry.name, wanted)]
    elif len(found) > 1:
        # A name must stand as a word of its own; a letter may have digits round it, as in 1a1.
        name, mark = (re.escape(text.casefold()) for text in (person.participant, person.mark))
        for own in filter(None, (name, mark)):
            digits = "[0-9]*" if len(own) == 1 and own.isalpha() else ""
            word = re.compile(rf"(?<![^\W_]){digits}{own}{digits}(?![^\W_])")
            if showing := [m for m in found if word.search(Path(m.name).stem.casefold())]:
                found = showing
                break
    if len(found) != 1:
        raise InputError(
            f"cannot tell which video shows {str(person) or 'the signer'}; choose with --media, in "
            "which {participant} and {mark} stand for each signer's, from "
            f"{listing(media) or 'none, as none is linked'}"
        )
    return found[0]


def listing(things: Sequence[Tier] | Sequence[Media]) -> str:
    return ", ".join(repr(thing.name) for thing in things)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z0-9][0-9]*\b)", " ", name).casefold())


def _ancestors(tier: Tier, tiers: Sequence[Tier]) -> list[Tier]:
    by_name = {own.name: own for own in tiers}
    found: list[Tier] = []
    while tier.parent in by_name and len(found) < len(tiers):
        found.append(tier := by_name[tier.parent])
    return found
