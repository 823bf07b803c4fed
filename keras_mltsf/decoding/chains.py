"""Viterbi's search over signs that are chains of states, with a filler between them.

A taught example is a chain with a state for each of its poses. A network that was taught frame by
frame has a chain of one state for each gloss. Each step has a row of scores: the filler's, then
each state's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_mltsf.data.vocabulary import BLANK
from keras_mltsf.decoding.emissions import Emission

LONGEST_JUMP = 3
"""States that a path may advance in one step, so a sign may be so much quicker than its example."""
BEAM_PENALTIES = 4
"""A path is given up when it trails the best by so many entry penalties, or the best that is
between signs by half as many."""


@dataclass(frozen=True)
class Candidate:
    """A gloss that a clip of one sign may show. The probability is not calibrated."""

    gloss: str
    probability: float


class Chains:
    """The states and the moves between them.

    Args:
        labels, lengths, penalties: each chain's class, its number of states and the cost of entry.
        stay, skip: the cost of a step in the same state, and of each state that is passed over.
    """

    def __init__(
        self,
        labels: Sequence[int],
        lengths: Sequence[int],
        penalties: Sequence[float],
        stay: float = 0.0,
        skip: float = 0.0,
    ) -> None:
        self.labels, self.ends, self._stay = np.array(labels), np.cumsum(lengths) - 1, stay
        self.starts = self.ends + 1 - lengths
        self.owners = np.repeat(self.labels, lengths)
        self.beam = BEAM_PENALTIES * max(penalties)
        # Neighbouring steps say much the same, and the penalty measures by how much.
        self.temperature = max(1.0, min(penalties) / 2)
        place = np.arange(len(self.owners)) - np.repeat(self.starts, lengths)
        entries = np.repeat(penalties, lengths) + skip * place
        self._doors = np.flatnonzero(place < LONGEST_JUMP)
        self._entries = entries[self._doors].astype(np.float32)
        self._jumps = {
            jump: np.where(place[jump:] >= jump, skip * (jump - 1), np.inf).astype(np.float32)
            for jump in range(1, min(LONGEST_JUMP + 1, max(lengths)))
        }

    def unreached(self) -> np.ndarray:
        return np.full(len(self.owners), -np.inf, np.float32)

    def advance(self, scores: np.ndarray, outside: float) -> tuple[np.ndarray, np.ndarray]:
        """Each state's best way in, and the state that it comes from: -1 for outside the chains."""
        best, sources = scores - np.float32(self._stay), np.arange(len(scores))
        for jump, costs in self._jumps.items():
            offers = scores[:-jump] - costs
            better = np.flatnonzero(offers > best[jump:])
            best[better + jump], sources[better + jump] = offers[better], better
        offers = np.float32(outside) - self._entries
        entered = offers > best[self._doors]
        best[self._doors[entered]], sources[self._doors[entered]] = offers[entered], -1
        return best, sources

    def by_class(self, values: np.ndarray, classes: int) -> np.ndarray:
        """The highest of the chains' values, on the last axis, for each class."""
        best = np.full((*values.shape[:-1], classes), -np.inf, np.float32)
        np.maximum.at(best.T, self.labels, values.T)
        return best

    def log_probs(self, rows: np.ndarray, classes: int) -> np.ndarray:
        """Rows of scores as (steps, classes), from each class's best state."""
        best = self.by_class(np.maximum.reduceat(rows[:, 1:], self.starts, axis=1), classes)
        best[:, BLANK] = np.maximum(best[:, BLANK], rows[:, 0])
        return best - np.logaddexp.reduce(best, axis=1, keepdims=True)


class OneSign:
    """Scores each class as the only sign of a clip."""

    def __init__(self, chains: Chains, classes: int) -> None:
        self._chains, self._classes = chains, classes
        self._scores, self._passed = chains.unreached(), np.full(len(chains.labels), -np.inf)

    def push(self, rows: np.ndarray) -> None:
        for row in rows:  # all scores count from the filler's, which so stays at 0
            self._scores = self._chains.advance(self._scores, 0)[0] + (row[1:] - row[0])
            self._passed = np.maximum(self._passed, self._scores[self._chains.ends])

    def ranking(self, glosses: Sequence[str]) -> list[Candidate]:
        """Best first. A sign for which the clip is too short has probability 0."""
        scores = self._chains.by_class(self._passed, self._classes)[1:].clip(-1e30).astype(float)
        shares = np.exp((scores - scores.max()) / self._chains.temperature)
        shares /= shares.sum()
        order = np.argsort(-scores, kind="stable").tolist()
        return [Candidate(glosses[index], round(float(shares[index]), 4)) for index in order]


class ChainSearch:
    """The best sequence of signs and filler, one step at a time.

    Args:
        patience: steps after which the best path's gloss becomes final and its rivals are dropped.
    """

    def __init__(self, chains: Chains, classes: int, patience: int) -> None:
        self._chains, self._classes, self._patience = chains, classes, patience
        self._scores = chains.unreached()  # counted from that of the best path outside the chains
        self._entered = np.zeros(len(self._scores), int)
        self._peaks = np.zeros(len(self._scores), np.float32)
        # For each step at which a live path entered its chain: the signs before, not yet final.
        self._pasts: dict[int, tuple[Emission, ...]] = {0: ()}
        self._step = self._earliest = self.settled = 0

    def push(self, log_probs: np.ndarray) -> list[Emission]:
        done = []
        shares = np.exp(self._chains.log_probs(log_probs, self._classes))
        for row, share in zip(log_probs, shares, strict=True):
            self._advance(row, share)
            done += self._commit()
        return done

    def flush(self) -> list[Emission]:
        return [self._released(run) for run in self._pasts[self._step]]

    def _advance(self, row: np.ndarray, shares: np.ndarray) -> None:
        chains, step = self._chains, self._step
        scores, sources = chains.advance(self._scores, 0)
        scores += row[1:] - row[0]
        self._entered = np.append(self._entered, step)[sources]
        self._peaks = np.maximum(
            np.append(self._peaks, np.float32(0))[sources], shares[chains.owners]
        )
        end, past = chains.ends[scores[chains.ends].argmax()], self._pasts[step]
        if scores[end] > 0:
            first, label = int(self._entered[end]), int(chains.owners[end])
            past = self._pasts[first]
            if label != BLANK:  # an example of what is no sign
                past += (Emission(label, first, step, float(self._peaks[end])),)
            scores -= scores[end]
        scores[scores < max(scores.max() - chains.beam, -chains.beam / 2)] = -np.inf
        self._scores, self._step, self._pasts[step + 1] = scores, step + 1, past

    def _commit(self) -> list[Emission]:
        """Hands out leading glosses on which all agree, or for which patience has run out."""
        done: list[Emission] = []
        while True:
            live = {*np.unique(self._entered[self._scores > -np.inf]).tolist(), self._step}
            self._pasts = {step: self._pasts[step] for step in live}
            self.settled = min(p[0].first if p else step for step, p in self._pasts.items())
            best = self._pasts[self._step]
            if not best:
                return done
            rivals = [s for s, p in self._pasts.items() if not p or p[0].label != best[0].label]
            if rivals and best[0].last >= self._step - self._patience:
                return done
            done.append(self._released(best[0]))
            self._scores[np.isin(self._entered, rivals)] = -np.inf
            self._pasts = {step: past[1:] for step, past in self._pasts.items()}

    def _released(self, run: Emission) -> Emission:
        """Paths that agree on a sign may differ on its end, so the next must not start too soon."""
        first = max(run.first, self._earliest)
        run = run._replace(first=first, last=max(run.last, first))
        self._earliest = run.last + 1
        return run
