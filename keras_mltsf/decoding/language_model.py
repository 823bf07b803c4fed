"""A back-off n-gram model of glosses, estimated from labels or read from ARPA text."""

import bisect
import functools
import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from keras_mltsf.data.table import normalise
from keras_mltsf.errors import InputError

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
_LN_10 = math.log(10)
_NEVER = -99 * _LN_10
_UNSEEN = -7 * _LN_10  # for a gloss that a model without <unk> has never met

Gram = tuple[str, ...]


Entry = tuple[float, float]
"""An n-gram's log-probability and back-off weight, as natural logarithms."""


class LanguageModel:
    """Holds each n-gram as a 64-bit hash and its entry: 24 bytes, where tuples would take 500."""

    def __init__(self, grams: Iterable[tuple[Gram, Entry]]) -> None:
        keys, entries, self.order = array("q"), array("d"), 0
        for gram, entry in grams:
            keys.append(hash(gram))
            entries.extend(entry)
            self.order = max(self.order, len(gram))
        order = np.argsort(keys)
        self._keys = np.asarray(keys)[order].data
        self._entries = np.reshape(entries, (-1, 2))[order]
        self.log_prob = functools.lru_cache(maxsize=2**16)(self._log_prob)

    def knows(self, gloss: str) -> bool:
        return self._find((gloss,)) is not None

    def _find(self, gram: Gram) -> Entry | None:
        index = bisect.bisect_left(self._keys, key := hash(gram))
        found = index < len(self._keys) and self._keys[index] == key
        return self._entries[index].tolist() if found else None

    def _log_prob(self, history: Gram, gloss: str) -> float:
        words = (*history, gloss)[-self.order :]
        gram, penalty = tuple(word if self.knows(word) else UNKNOWN for word in words), 0.0
        while (entry := self._find(gram)) is None:
            if len(gram) == 1:
                return penalty + _UNSEEN
            penalty += (self._find(gram[:-1]) or (0, 0))[1]
            gram = gram[1:]
        return penalty + entry[0]

    @classmethod
    def from_arpa(cls, text: str) -> "LanguageModel":
        return cls(_arpa_grams(text))


def estimate_arpa(labels: Iterable[Sequence[str]], order: int = 3) -> str:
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
    return _arpa_text(grams | {(START,): (_NEVER, math.log(spare.get((START,), 1)))})


def _arpa_text(entries: Mapping[Gram, Entry]) -> str:
    orders = [sorted(g for g in entries if len(g) == n + 1) for n in range(max(map(len, entries)))]
    lines = ["\\data\\", *(f"ngram {n}={len(grams)}" for n, grams in enumerate(orders, 1))]
    for order, grams in enumerate(orders, 1):
        lines += ["", f"\\{order}-grams:"]
        for gram in grams:
            log_prob, back_off = (value / _LN_10 for value in entries[gram])
            tail = f"\t{back_off:.5f}" if back_off else ""
            lines.append(f"{log_prob:.5f}\t{' '.join(gram)}{tail}")
    return "\n".join([*lines, "", "\\end\\", ""])


def _arpa_grams(text: str) -> Iterator[tuple[Gram, Entry]]:
    order, found = 0, False
    for number, line in enumerate(re.finditer("^.*", normalise(text), re.MULTILINE), 1):
        fields = line[0].split()
        if found and fields == ["\\end\\"]:
            return
        try:
            if len(fields) == 1 and fields[0].endswith("-grams:"):
                order = int(fields[0][1:].removesuffix("-grams:"))
            elif order and fields:
                log_prob, back_off = float(fields[0]), float((fields[order + 1 :] or ["0"])[0])
                if not order < len(fields) <= order + 2 or math.isnan(log_prob + back_off):
                    raise ValueError
                gram, found = (
                    tuple(UNKNOWN if w == "<UNK>" else w for w in fields[1 : order + 1]),
                    True,
                )
                yield gram, (max(log_prob * _LN_10, _NEVER), max(back_off * _LN_10, _NEVER))
        except ValueError:
            raise InputError(f"line {number} is not an ARPA {order}-gram") from None
    raise InputError("not a whole ARPA file (no n-grams, or no \\end\\ line)")
