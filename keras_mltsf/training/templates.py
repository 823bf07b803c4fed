"""Letting a trained model also match the clips that it was trained on."""

import itertools
import statistics

import msgspec

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.decoding.templates import Templates
from keras_mltsf.models import MLTSFNet
from keras_mltsf.teaching.examples import Example, ExampleMaker, templates_of

WITH_A_NETWORK = Templates(entry=17.0, gloss_weight=0.3, sign_weight=1.5, blank_weight=0.5)
HELD_POSES, HELD_ENTRY = 3, 10.0
"""Signs of so few poses are held shapes, such as letters. They are brief, so entry costs less."""
MOST_A_GLOSS = 8
MOST_EXAMPLES = 2000
"""More would slow the search, and a network with so many clips hardly needs them."""


def add_templates(model: MLTSFNet, dataset: Dataset) -> None:
    """Stores examples of each sign in the model's card, if the clips are landmarks of single signs.

    Templates know the order of a sign's parts, and generalise better from very few clips.
    """
    by_gloss: dict[str, dict[str, list[int]]] = {}
    for index, row in enumerate(dataset.rows):
        by_gloss.setdefault("".join(row.glosses), {}).setdefault(row.signer, []).append(index)
    most = min(MOST_A_GLOSS, MOST_EXAMPLES // len(by_gloss))
    singles = all(len(row.glosses) <= 1 for row in dataset.rows)
    if not (dataset.preprocessing.has_poses and singles and most):
        return
    make = ExampleMaker()
    examples: list[Example] = []
    for gloss, by_signer in by_gloss.items():
        in_turn = itertools.chain.from_iterable(itertools.zip_longest(*by_signer.values()))
        made = (make(gloss, dataset.frames(index)) for index in in_turn if index is not None)
        examples += itertools.islice(filter(None, made), most)
    if {example.gloss for example in examples} >= set(model.card.vocabulary):
        templates = templates_of(examples, model.vocabulary, WITH_A_NETWORK)
        if statistics.median(templates.lengths) <= HELD_POSES:
            templates = msgspec.structs.replace(templates, entry=HELD_ENTRY)
        model.card = msgspec.structs.replace(model.card, templates=templates)
