"""CTC prefix beam search with a gloss language model, one step at a time."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_mltsf.data.vocabulary import BLANK
from keras_mltsf.decoding.emissions import Emission, extended
from keras_mltsf.decoding.language_model import END, START, Gram, LanguageModel
from keras_mltsf.settings import Decoding

CLASS_MARGIN = 14.0
"""Classes this far below a step's best, in nats, are not tried: one in a million."""

Prefix = tuple[int, ...]


@dataclass(slots=True)
class _Hypothesis:
    history: Gram
    prior: float  # the language model's score and the bonuses
    runs: tuple[Emission, ...] = ()  # timing along the likeliest way into this prefix
    best: float = -math.inf  # that way's log-probability
    blank: float = -math.inf  # of all paths that end in a blank
    gloss: float = -math.inf  # of all paths that end in the last gloss

    @property
    def score(self) -> float:
        return _add(self.blank, self.gloss) + self.prior

    def offer(self, log_prob: float, runs: tuple[Emission, ...], ends_blank: bool) -> None:
        if ends_blank:
            self.blank = _add(self.blank, log_prob)
        else:
            self.gloss = _add(self.gloss, log_prob)
        if log_prob > self.best:
            self.best, self.runs = log_prob, runs


class BeamSearch:
    """Maximises `log P(glosses | video) + lm_weight * log P(glosses) + gloss_bonus * length`.

    Args:
        patience: steps after which the leading hypothesis's gloss becomes final and its rivals
            are dropped. This bounds delay and memory on an endless stream.
    """

    def __init__(
        self, glosses: Sequence[str], decoding: Decoding, lm: LanguageModel | None, patience: int
    ) -> None:
        self._glosses, self._decoding, self._lm, self._patience = glosses, decoding, lm, patience
        # A prefix starts with the last class already handed out, to tell a repeat from a run.
        self._beam: dict[Prefix, _Hypothesis] = {(BLANK,): _Hypothesis((START,), 0.0, blank=0.0)}
        self._bonus = decoding.gloss_bonus - (decoding.entry_penalty or 0)
        self._step = 0
        self.settled = 0

    def push(self, log_probs: np.ndarray) -> list[Emission]:
        done = []
        for row in log_probs:
            self._advance(row)
            self._step += 1
            done += self._commit()
        starts = (h.runs[0].first for h in self._beam.values() if h.runs)
        self.settled = min(starts, default=self._step)
        return done

    def flush(self) -> list[Emission]:
        best = max(self._beam.values(), key=lambda h: h.score + self._weigh(h.history, END))
        return list(best.runs)

    def _weigh(self, history: Gram, gloss: str) -> float:
        return self._decoding.lm_weight * self._lm.log_prob(history, gloss) if self._lm else 0.0

    def _advance(self, row: np.ndarray) -> None:
        width, step = self._decoding.beam, self._step
        likely = np.flatnonzero(row[1:] > row.max() - CLASS_MARGIN) + 1
        likely = likely[np.argsort(-row[likely], kind="stable")[:width]]
        tried = list(zip(likely.tolist(), row[likely].tolist(), strict=True))
        beam = {prefix: _Hypothesis(h.history, h.prior) for prefix, h in self._beam.items()}
        for prefix, old in self._beam.items():
            total, last = _add(old.blank, old.gloss), prefix[-1]
            beam[prefix].offer(total + float(row[BLANK]), old.runs, ends_blank=True)
            if last != BLANK:
                held = float(row[last])
                runs = old.runs and (*old.runs[:-1], extended(old.runs[-1], step, held))
                beam[prefix].offer(old.gloss + held, runs, ends_blank=False)
            for label, log_prob in tried:
                longer = (*prefix, label)
                if longer not in beam:
                    gloss = self._glosses[label - 1]
                    prior = old.prior + self._weigh(old.history, gloss) + self._bonus
                    history = (*old.history, gloss)[-self._lm.order :] if self._lm else ()
                    beam[longer] = _Hypothesis(history, prior)
                runs = (*old.runs, Emission(label, step, step, min(1.0, math.exp(log_prob))))
                before = old.blank if label == last else total
                beam[longer].offer(before + log_prob, runs, ends_blank=False)
        alive = (item for item in beam.items() if item[1].best > -math.inf)
        self._beam = dict(heapq.nlargest(width, alive, key=lambda item: item[1].score))

    def _commit(self) -> list[Emission]:
        """Hands out leading glosses on which all agree, or for which patience has run out."""
        done: list[Emission] = []
        while True:
            leader, best = next(iter(self._beam.items()))
            overdue = self._step - self._patience
            # A rival's gloss that the leader has long passed over would hold everything up.
            self._beam = {
                prefix: h
                for prefix, h in self._beam.items()
                if prefix[1:2] == leader[1:2] or not h.runs or h.runs[0].last >= overdue
            }
            if not best.runs:
                return done
            agreed = all(len(p) > 2 and p[1] == leader[1] for p in self._beam)
            if not agreed and best.runs[0].last >= overdue:
                return done
            done.append(best.runs[0])
            self._beam = {p[1:]: h for p, h in self._beam.items() if p[1:2] == leader[1:2]}
            for hypothesis in self._beam.values():
                hypothesis.runs = tuple(
                    run._replace(
                        first=max(run.first, done[-1].last + 1),
                        last=max(run.last, done[-1].last + 1),
                    )
                    for run in hypothesis.runs[1:]
                )


def _add(a: float, b: float) -> float:
    if a < b:
        a, b = b, a
    return a if b == -math.inf else a + math.log1p(math.exp(b - a))
