"""A back-off n-gram model of glosses, estimated from labels or read from ARPA text."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from keras_mltsf.data.table import normalise
from keras_mltsf.errors import InputError

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
_LN_10 = math.log(10)
_NEVER = -99 * _LN_10
_UNSEEN = -7 * _LN_10  # for a gloss that a model without <unk> has never met

Gram = tuple[str, ...]


class LanguageModel:
    """Holds each n-gram's log-probability and back-off weight, as natural logarithms."""

    def __init__(self, grams: dict[Gram, tuple[float, float]]) -> None:
        self.grams = grams
        self.order = max(map(len, grams))

    def log_prob(self, history: Gram, gloss: str) -> float:
        gram, penalty = (*history, gloss)[-self.order :], 0.0
        while gram not in self.grams:
            if len(gram) == 1:
                return penalty + self.grams.get((UNKNOWN,), (_UNSEEN, 0))[0]
            penalty += self.grams.get(gram[:-1], (0, 0))[1]
            gram = gram[1:]
        return penalty + self.grams[gram][0]

    @classmethod
    def estimate(cls, labels: Iterable[Sequence[str]], order: int = 3) -> "LanguageModel":
        """Interpolated Witten-Bell smoothing, which needs no tuning and suits small corpora."""
        counts: Counter[Gram] = Counter()
        for label in labels:
            words = (START, *label, END)
            for end in range(2, len(words) + 1):
                counts.update(words[max(0, end - order) : end][n:] for n in range(min(order, end)))
        totals: Counter[Gram] = Counter()
        kinds: Counter[Gram] = Counter()
        for gram, count in counts.items():
            totals[gram[:-1]] += count
            kinds[gram[:-1]] += 1
        spare = {history: kinds[history] / (totals[history] + kinds[history]) for history in kinds}
        probs: dict[Gram, float] = {(): 1 / kinds[()]}
        for gram in sorted(counts, key=len):
            share = spare[gram[:-1]]
            probs[gram] = (1 - share) * counts[gram] / totals[gram[:-1]] + share * probs[gram[1:]]
        grams = {g: (math.log(p), math.log(spare.get(g, 1))) for g, p in probs.items() if g}
        return cls(grams | {(START,): (_NEVER, math.log(spare.get((START,), 1)))})

    @classmethod
    def from_arpa(cls, text: str) -> "LanguageModel":
        grams, order, ended = {}, 0, False
        for number, line in enumerate(normalise(text).split("\n"), 1):
            fields = line.split()
            if fields == ["\\end\\"]:
                ended = True
                break
            try:
                if len(fields) == 1 and fields[0].endswith("-grams:"):
                    order = int(fields[0][1:].removesuffix("-grams:"))
                elif order and fields:
                    log_prob, back_off = float(fields[0]), float((fields[order + 1 :] or ["0"])[0])
                    if not order < len(fields) <= order + 2 or math.isnan(log_prob + back_off):
                        raise ValueError
                    gram = tuple(UNKNOWN if w == "<UNK>" else w for w in fields[1 : order + 1])
                    grams[gram] = (max(log_prob * _LN_10, _NEVER), max(back_off * _LN_10, _NEVER))
            except ValueError:
                raise InputError(f"line {number} is not an ARPA {order}-gram") from None
        if not grams or not ended:
            raise InputError("not a whole ARPA file (no n-grams, or no \\end\\ line)")
        return cls(grams)

    def to_arpa(self) -> str:
        orders = [sorted(g for g in self.grams if len(g) == n + 1) for n in range(self.order)]
        lines = ["\\data\\", *(f"ngram {n}={len(grams)}" for n, grams in enumerate(orders, 1))]
        for order, grams in enumerate(orders, 1):
            lines += ["", f"\\{order}-grams:"]
            for gram in grams:
                log_prob, back_off = (value / _LN_10 for value in self.grams[gram])
                tail = f"\t{back_off:.5f}" if back_off else ""
                lines.append(f"{log_prob:.5f}\t{' '.join(gram)}{tail}")
        return "\n".join([*lines, "", "\\end\\", ""])
