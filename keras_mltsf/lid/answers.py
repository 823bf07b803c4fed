"""What an identifier says of a recording, and how often that is right."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from keras_mltsf.errors import InputError

CANNOT_TELL = "cannot tell"

Reason = Literal["too little speech", "unfamiliar voice", "another language", "unsure"]


class Answer(msgspec.Struct, frozen=True):
    """A language, or the reason why none can be told.

    Attributes:
        probability: of the likeliest choice, or 0 where the scores mean nothing.
        scores: each choice's share. The rest belongs to the model's other languages.
    """

    language: str | None
    probability: float
    reason: Reason | None
    scores: dict[str, float]

    @property
    def guess(self) -> str | None:
        """What it would say if it had to."""
        return max(self.scores, key=self.scores.__getitem__, default=None)


def check_choices(choices: Sequence[str], known: Sequence[str]) -> list[str]:
    """Each of them once."""
    if unknown := [language for language in choices if language not in known]:
        raise InputError(
            f"the model has no language {', '.join(map(repr, unknown))}; "
            f"it has {', '.join(sorted(known))}"
        )
    return list(dict.fromkeys(choices))


def summarise(judged: Sequence[tuple[str, Answer]]) -> dict[str, Any]:
    """Rates in percent, and counts by truth and answer. "cannot tell" is an error too."""
    truths = sorted({truth for truth, _ in judged})
    named = [answer.language for _, answer in judged]
    columns = sorted({*truths, *filter(None, named)})
    if None in named:
        columns.append(CANNOT_TELL)
    confusion = {truth: dict.fromkeys(columns, 0) for truth in truths}
    for truth, answer in judged:
        confusion[truth][answer.language or CANNOT_TELL] += 1
    return {
        "error_rate": 100 * sum(truth != a.language for truth, a in judged) / len(judged),
        "decline_rate": 100 * named.count(None) / len(judged),
        "forced_error_rate": 100 * sum(truth != a.guess for truth, a in judged) / len(judged),
        "clips": len(judged),
        "confusion": confusion,
    }
