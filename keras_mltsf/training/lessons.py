"""Which of a dataset's clips a model can learn from, and how each is taught."""

from functools import partial

import msgspec
import numpy as np

from keras_mltsf.data.dataset import Dataset, unlearnable
from keras_mltsf.data.frontends.composing import Sign
from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.decoding.language_model import estimate_arpa
from keras_mltsf.errors import refuse
from keras_mltsf.models import MLTSFNet
from keras_mltsf.settings import differences, name_of

ENTRY_PENALTY = 9.0
"""For a model that is taught frame by frame alone. CTC's brief marks could not pay it."""


class Lessons:
    """Sentences are taught by CTC. Where the front end can compose, single signs frame by frame.

    Attributes:
        usable: the numbers of the clips that are not `skipped`.
        signs: by number, those that are composed.
        lengths: each clip's usual length in a pack.
        targets: the arrays that the losses need.
    """

    def __init__(self, dataset: Dataset, model: MLTSFNet) -> None:
        self.dataset, self._settings = dataset, model.settings
        rows, front_end, known = dataset.rows, dataset.preprocessing, model.vocabulary
        refuse([
            row.problem(f"the gloss {gloss!r} is not in the model's vocabulary")
            for row in rows for gloss in row.glosses if gloss not in known
        ])  # fmt: skip
        faults = [
            unlearnable(row, length, model.card.stride, front_end, partial(dataset.prepared, i))
            for i, (row, length) in enumerate(zip(rows, dataset.lengths, strict=True))
        ]
        self.skipped = [fault for fault in faults if fault]
        self.usable = [index for index, fault in enumerate(faults) if not fault]
        if not self.usable:
            refuse([*self.skipped, "no clip is left to learn from"])
        singles = [index for index in self.usable if len(rows[index].glosses) <= 1]
        composes = front_end.composer(self._settings.augment, np.random.default_rng(0))
        self.signs = {i: Sign(partial(dataset.prepared, i)) for i in singles if composes}
        self.lengths = [
            self.signs[index].usual_length if index in self.signs else length
            for index, length in enumerate(dataset.lengths)
        ]
        self.targets = ["steps"] if self.signs else []
        if len(self.signs) < len(self.usable):
            self.targets += ["labels", "spans"]
        else:
            keys = ("repeat_and_drop", "stall", "prior_weight", "enhancement_weight")
            self._refuse_unused("on single signs, which are taught frame by frame", *keys)
        if not singles:
            self._refuse_unused("without clips of single signs", "doubles")

    def with_search(self, card: ModelCard) -> ModelCard:
        """The card with what its search learns from the labels, unless it has that already."""
        labels = [row.glosses for row in self.dataset.rows]
        if self.signs and card.decoding.entry_penalty is None:
            composed, taught = (sum(len(labels[i]) for i in of) for of in (self.signs, self.usable))
            share = composed / max(taught, 1)
            card = card.with_decoding(entry_penalty=round(ENTRY_PENALTY * share, 2))
        if card.arpa:
            return card
        if any(len(label) > 1 for label in labels):
            return msgspec.structs.replace(card, arpa=estimate_arpa(labels, card.decoding.lm_order))
        self._refuse_unused("without sentences", "lm_order", "lm_weight")
        return card.with_decoding(language_model=False)  # single signs say nothing of their order

    def _refuse_unused(self, reason: str, *names: str) -> None:
        refuse([
            f"the setting {key} has no effect {reason}"
            for key, value in differences(self._settings).items() if value and name_of(key) in names
        ])  # fmt: skip
