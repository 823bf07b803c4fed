"""Letting a trained model also match the clips that it was trained on."""

import itertools
import statistics

import msgspec

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.data.frontends.composing import without_idle_hand
from keras_mltsf.decoding.templates import Templates
from keras_mltsf.models import MLTSFNet
from keras_mltsf.teaching.examples import Example, ExampleMaker, templates_of

WITH_A_NETWORK = Templates(entry=17.0, gloss_weight=0.3, sign_weight=1.5, blank_weight=0.5)
FOR_HELD_SHAPES = msgspec.structs.replace(WITH_A_NETWORK, entry=10.0, gloss_weight=1.0)
"""Such as letters. They are brief, and have no order of parts for templates to know better."""
HELD_POSES = 3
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
        clips = (dataset.prepared(index) for index in in_turn if index is not None)
        made = (make(gloss, dataset.preprocessing.centre(without_idle_hand(c))) for c in clips)
        examples += itertools.islice(filter(None, made), most)
    if {example.gloss for example in examples} >= set(model.card.vocabulary):
        poses = statistics.median(len(example.chains[0]) for example in examples)
        costs = FOR_HELD_SHAPES if poses <= HELD_POSES else WITH_A_NETWORK
        templates = templates_of(examples, model.vocabulary, costs)
        model.card = msgspec.structs.replace(model.card, templates=templates)
