"""Everything besides the weights that travels with a model, and decoding by it."""

import functools
import math

import msgspec
import numpy as np

from keras_mltsf.data.frontends import AnyFrontEnd
from keras_mltsf.data.vocabulary import Vocabulary, min_frames
from keras_mltsf.decoding.alignment import Steps, best_path
from keras_mltsf.decoding.beam import CLASS_MARGIN, BeamSearch
from keras_mltsf.decoding.chains import BEAM_PENALTIES, LONGEST_JUMP, Chains, ChainSearch
from keras_mltsf.decoding.emissions import REACH_SECONDS, Gloss, GreedySearch, Search, Timeline
from keras_mltsf.decoding.language_model import LanguageModel
from keras_mltsf.decoding.templates import Matcher, Templates
from keras_mltsf.errors import InputError
from keras_mltsf.settings import Decoding

PATIENCE_SECONDS = 4.0

_parsed = functools.lru_cache(maxsize=4)(LanguageModel.from_arpa)
_matcher = functools.lru_cache(maxsize=2)(Matcher)


class ModelCard(msgspec.Struct, frozen=True):
    """A model's glosses, front end and decoder.

    Attributes:
        vocabulary: the glosses of classes 1, 2 and so on.
        stride: frames to one step of the network.
        arpa: the language model, used when `decoding.beam` is above 1. May be empty.
        templates: examples to match. With them a step is one frame, and scores their poses.
    """

    vocabulary: tuple[str, ...]
    preprocessing: AnyFrontEnd
    stride: int
    decoding: Decoding = Decoding()
    arpa: str = ""
    templates: Templates | None = None

    @property
    def step_seconds(self) -> float:
        return (1 if self.templates else self.stride) / self.preprocessing.fps

    @property
    def method(self) -> str:
        """The scoring rules and the search, as they are named beside a WER."""
        decoding = self.decoding
        if self.templates:
            search = "network and templates" if self.templates.sign_weight else "templates"
        elif decoding.beam > 1:
            used = self.arpa and decoding.language_model and decoding.lm_weight
            search = f"beam {decoding.beam}{' with a language model' if used else ''}"
        else:
            search = "Viterbi" if decoding.entry_penalty else "greedy"
        repeats = "merged" if decoding.merge_repeats else "kept"
        return f"{decoding.protocol}, {search}, repeats {repeats}"

    def with_poses(self, poses: bytes) -> "ModelCard":
        templates = self.templates and msgspec.structs.replace(self.templates, poses=poses)
        return msgspec.structs.replace(self, templates=templates)

    def without_templates(self) -> "ModelCard":
        return msgspec.structs.replace(self, templates=None)

    def with_decoding(self, **changes: object) -> "ModelCard":
        """A copy with other decoder settings. A value of None changes nothing."""
        values = msgspec.structs.asdict(self.decoding)
        values |= {key: value for key, value in changes.items() if value is not None}
        try:
            return msgspec.structs.replace(self, decoding=msgspec.convert(values, Decoding))
        except msgspec.ValidationError as error:
            raise InputError(f"bad decoder setting: {str(error).replace('$.', '')}") from None

    def constants(self) -> dict[str, float]:
        """The numbers that a port needs besides the card's own."""
        return self.preprocessing.constants() | {
            "reach_seconds": REACH_SECONDS,
            "patience_seconds": PATIENCE_SECONDS,
            "class_margin": CLASS_MARGIN,
            "longest_jump": LONGEST_JUMP,
            "beam_penalties": BEAM_PENALTIES,
        }

    def language_model(self) -> LanguageModel:
        return _parsed(self.arpa)

    @property
    def columns(self) -> int:
        """Of a step's scores."""
        return 1 + (sum(self.templates.lengths) if self.templates else len(self.vocabulary))

    def chains(self) -> Chains:
        if self.templates:
            return self.templates.chains()
        penalty, count = self.decoding.entry_penalty or 0.0, len(self.vocabulary)
        return Chains(range(1, count + 1), [1] * count, [penalty] * count)

    def scores(self, features: np.ndarray, log_probs: np.ndarray | None) -> np.ndarray:
        """The templates' steps for some frames' features, and any network's steps for them."""
        if log_probs is not None:
            log_probs = log_probs.repeat(self.stride, 0)[: len(features)]
        return _matcher(self.templates)(features, log_probs)

    def log_probs(self, steps: np.ndarray) -> np.ndarray:
        """Steps of scores as (steps, classes) log-probabilities, which a network's already are."""
        return self.chains().log_probs(steps, len(self.vocabulary) + 1) if self.templates else steps

    def search(self) -> Search:
        patience = math.ceil(PATIENCE_SECONDS / self.step_seconds)
        if self.decoding.beam > 1 and not self.templates:
            lm = self.language_model() if self.arpa and self.decoding.language_model else None
            return BeamSearch(self.vocabulary, self.decoding, lm, patience)
        if self.templates or self.decoding.entry_penalty:
            return ChainSearch(self.chains(), len(self.vocabulary) + 1, patience)
        return GreedySearch()

    def timeline(self) -> Timeline:
        return Timeline(self.vocabulary, self.step_seconds, self.decoding.merge_repeats)

    def decode(self, log_probs: np.ndarray) -> list[str]:
        """The glosses of a whole clip."""
        search = self.search()
        emissions = search.push(log_probs) + search.flush()
        return [gloss.gloss for gloss in self.timeline().flush(emissions, math.inf, 0.0)]

    def align(
        self, log_probs: Steps, glosses: tuple[str, ...], frames: int, origin: float = 0.0
    ) -> list[Gloss]:
        """Times for a clip's known glosses."""
        label = Vocabulary(self.vocabulary).encode(glosses)
        if frames < min_frames(label, self.stride):
            raise InputError(f"the label is too long for its clip of {frames} frames")
        search = GreedySearch()
        emissions = search.follow(best_path(log_probs, label), log_probs) + search.flush()
        timeline = Timeline(self.vocabulary, self.step_seconds, merge_repeats=False)
        return timeline.flush(emissions, frames / self.preprocessing.fps, origin)
