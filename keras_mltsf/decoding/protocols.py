"""How each corpus's official scoring rewrites glosses before it counts errors."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Rewrite = Callable[[Sequence[str]], list[str]]


@dataclass(frozen=True)
class Protocol:
    """A corpus's rules of scoring.

    Attributes:
        sclite: align as NIST's sclite does, rather than by plain edit distance.
    """

    reference: Rewrite = list
    hypothesis: Rewrite = list
    sclite: bool = False


def _phoenix2014_hypothesis(glosses: Sequence[str]) -> list[str]:
    kept = []
    for gloss in glosses:
        for mark in ("loc-", "cl-", "qu-", "poss-", "lh-"):
            gloss = gloss.replace(mark, "")
        gloss = gloss.replace("S0NNE", "SONNE").replace("HABEN2", "HABEN")
        gloss = re.sub("__(EMOTION|PU|LEFTHAND)__", "", gloss)
        gloss = re.sub("ZEIGEN$", "ZEIGEN-BILDSCHIRM", gloss)
        gloss = re.sub("(?<=[A-Z]{2})RAUM", "", gloss).replace("-PLUSPLUS", "")
        if gloss and "__EPENTHESIS__" not in gloss:
            kept.append(gloss)
    return kept


def _phoenix2014t_signs(glosses: Sequence[str]) -> list[str]:
    kept = []
    for gloss in glosses:
        if not re.search("^__.*__$|__(LEFTHAND|EPENTHESIS|EMOTION)__", gloss):
            gloss = gloss.removeprefix("loc-").removesuffix("-PLUSPLUS").removeprefix("cl-")
            kept.append(re.sub("(?<=[A-Z])RAUM$", "", gloss))
    return [gloss for gloss in kept if gloss]


def _phoenix2014t_hypothesis(glosses: Sequence[str]) -> list[str]:
    return [gloss for gloss, _ in itertools.groupby(_phoenix2014t_signs(glosses))]


def _phoenix2014t_reference(glosses: Sequence[str]) -> list[str]:
    text = " ".join(_phoenix2014t_signs(glosses))
    text = re.sub(r"(?<!\S)WIE AUSSEHEN(?!\S)", "WIE-AUSSEHEN", text)
    letter = r"(?:[A-Z]|SCH|NN)(?!\S)"
    text = re.sub(rf"(?<!\S){letter}(?: {letter})+", lambda run: run[0].replace(" ", "+"), text)
    return re.sub(r"(?<!\S)([A-Z]+)(?: \1)+(?!\S)", r"\1", text).split()


PROTOCOLS = {
    "plain": Protocol(),
    "phoenix2014": Protocol(list, _phoenix2014_hypothesis, sclite=True),
    "phoenix2014t": Protocol(_phoenix2014t_reference, _phoenix2014t_hypothesis, sclite=True),
}
