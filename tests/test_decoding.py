import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from conftest import shared
from hypothesis import given
from hypothesis import strategies as st

from keras_mltsf import InputError
from keras_mltsf.data.frontends import Pixels
from keras_mltsf.decoding.alignment import best_path, log_likelihood
from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.decoding.emissions import Gloss
from keras_mltsf.decoding.language_model import END, START, LanguageModel, estimate_arpa
from keras_mltsf.decoding.tuning import tune

ARPA = estimate_arpa(["AB", "ABA", "B", "AAB"])
LM = LanguageModel.from_arpa(ARPA)
CARD = ModelCard(("A", "B"), Pixels(fps=40), stride=4, arpa=ARPA)
seeds = st.integers(0, 10**6)


def random_log_probs(seed, steps):
    return np.log(np.random.default_rng(seed).dirichlet(np.ones(3), steps))


def showing(path, sure=0.9):
    return np.log(np.where(np.eye(3)[["-AB".index(c) for c in path]], sure, (1 - sure) / 2))


def spelling(path):
    return tuple(label for label, _ in itertools.groupby(path) if label)


def all_paths(log_probs):
    by_label = defaultdict(dict)
    for path in itertools.product(range(3), repeat=len(log_probs)):
        by_label[spelling(path)][path] = log_probs[np.arange(len(path)), path].sum()
    return by_label


@given(
    seed=seeds,
    steps=st.integers(1, 6),
    weight=st.sampled_from([0, 0.7, 2]),
    bonus=st.sampled_from([0, 1.5]),
)
def test_a_wide_beam_equals_exhaustive_search(seed, steps, weight, bonus):
    log_probs = random_log_probs(seed, steps)

    def score(item):
        words = (START, *("-AB"[label] for label in item[0]), END)
        prior = sum(LM.log_prob(words[:n], words[n]) for n in range(1, len(words)))
        return np.logaddexp.reduce(list(item[1].values())) + weight * prior + bonus * len(item[0])

    best = max(all_paths(log_probs).items(), key=score)[0]
    card = CARD.with_decoding(beam=200, lm_weight=weight, gloss_bonus=bonus)
    assert card.decode(log_probs) == ["-AB"[label] for label in best]


@given(seed=seeds, steps=st.integers(1, 5))
def test_the_trellis_equals_exhaustive_search(seed, steps):
    log_probs = random_log_probs(seed, steps)
    for label, paths in all_paths(log_probs).items():
        assert log_likelihood(log_probs, label) == pytest.approx(
            np.logaddexp.reduce(list(paths.values()))
        )
        assert tuple(best_path(log_probs, label)) == max(paths, key=paths.get)


@given(seed=seeds, beam=st.sampled_from([1, 4]), merge=st.booleans())
def test_streamed_glosses_come_early_in_order_and_equal_the_whole(seed, beam, merge):
    card, log_probs = (
        CARD.with_decoding(beam=beam, merge_repeats=merge),
        random_log_probs(seed, 150),
    )
    search, timeline, early = card.search(), card.timeline(), []
    for row in log_probs:
        early += timeline.push(search.push(row[None]), search.settled, 0)
    glosses = early + timeline.flush(search.flush(), 15, 0)
    assert [gloss.gloss for gloss in glosses] == card.decode(log_probs)
    assert len(early) > len(glosses) / 2
    assert all(0 <= g.start < g.end <= 15 and 0 < g.confidence <= 1 for g in glosses)
    assert all(a.end <= b.start for a, b in itertools.pairwise(glosses))


def test_times_reach_a_fifth_of_a_second_or_halfway():
    log_probs = showing("---AA-B--------B-")
    expected = [Gloss("A", 0.1, 0.55, 0.9), Gloss("B", 0.55, 0.9, 0.9), Gloss("B", 1.3, 1.675, 0.9)]
    search = CARD.search()
    assert CARD.timeline().flush(search.push(log_probs) + search.flush(), 1.675, 0) == expected
    assert CARD.align(log_probs, ("A", "B", "B"), frames=67) == expected


def test_repeats_merge_only_when_asked():
    assert CARD.decode(showing("A-A------A-B")) == list("AAAB")
    assert CARD.with_decoding(merge_repeats=True).decode(showing("A-A------A-B")) == list("AB")


def test_alignment_names_what_cannot_be_aligned():
    with pytest.raises(InputError, match="too long"):
        CARD.align(showing("AA"), ("A", "A"), frames=8)
    with pytest.raises(InputError, match="'C' is not in"):
        CARD.align(showing("AA"), ("C",), frames=8)


def test_the_language_model_sums_to_one_and_survives_arpa():
    for history in [(START,), (START, "A"), ("B", "B"), ("A", "B"), ("Z",)]:
        probs = [math.exp(LM.log_prob(history, gloss)) for gloss in ("A", "B", END)]
        assert sum(probs) == pytest.approx(1, abs=1e-4)
    assert LM.log_prob((START, "A"), "B") > LM.log_prob((START, "A"), END)


def test_arpa_backs_off_and_names_a_bad_line():
    text = "\\data\\\nngram 1=2\n\\1-grams:\n-1 A -0.5\n-2 B\n\\2-grams:\n-0.1 A A\n\\end\\\n"
    assert LanguageModel.from_arpa(text).log_prob(("A",), "B") == pytest.approx(-2.5 * math.log(10))
    with pytest.raises(InputError, match="line 5"):
        LanguageModel.from_arpa(text.replace("-2 B", "B"))
    with pytest.raises(InputError, match="not a whole"):
        LanguageModel.from_arpa(text[:-6])


def test_a_third_partys_arpa_file_is_read():
    lm = LanguageModel.from_arpa(shared("data/boston104/trigram.arpa").read_text())
    assert lm.order == 3 and lm.log_prob((START,), "JOHN") > lm.log_prob((START,), "BOOK")


def test_tuning_turns_the_language_model_on_where_it_helps():
    unsure = np.concatenate([np.log([[0.02, 0.44, 0.54]]), showing("-B-", 0.99)])
    tuned = tune(CARD, [("AB", unsure)])
    assert tuned.decoding.lm_weight > 0 and tuned.decoding.beam == 1
    assert tuned.with_decoding(beam=8).decode(unsure) == ["A", "B"] != tuned.decode(unsure)


def test_an_unknown_word_in_the_history_is_unk():
    grams = ["\\1-grams:", "-1 A", "-2 <unk> -20", "\\2-grams:", "-0.5 <unk> <unk>", "\\end\\"]
    lm = LanguageModel.from_arpa("\n".join(grams))
    assert lm.log_prob(("WHO",), "A") == pytest.approx(-21 * math.log(10))
    assert lm.log_prob(("WHO",), "WHAT") == pytest.approx(-0.5 * math.log(10))


def test_a_language_model_changes_the_result_by_its_weight():
    unsure = np.concatenate([np.log([[0.02, 0.44, 0.54]]), showing("-B-", 0.99)])
    heard = [CARD.with_decoding(beam=8, lm_weight=weight).decode(unsure) for weight in (0, 1)]
    assert heard == [["B", "B"], ["A", "B"]]
