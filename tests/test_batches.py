from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from conftest import SMALL
from hypothesis import given
from hypothesis import strategies as st

from keras_mltsf import Batches, Dataset, MLTSFNet, load_settings
from keras_mltsf.data import Clip, Row
from keras_mltsf.data.vocabulary import min_frames
from keras_mltsf.settings import Augmentation
from keras_mltsf.training.pacing import frame_order
from keras_mltsf.training.planning import Planner


@given(
    clips=st.lists(
        st.tuples(st.text("AB", max_size=9), st.integers(0, 300)), min_size=1, max_size=30
    ),
    preset=st.sampled_from(["paper", "tiny"]),
)
def test_a_pass_holds_every_clip_and_every_label_fits(clips, preset):
    rows = [Row(str(i), Clip(Path()), tuple(label)) for i, (label, _) in enumerate(clips)]
    lengths = [min_frames(label, 4) + spare for label, spare in clips]
    planner = Planner(rows, lengths, range(len(rows)), load_settings(preset, min_epoch_steps=1))
    batches, seen = planner.plan(3), set()
    assert len({(length, len(batch)) for length, batch in batches}) <= 3
    for length, batch in batches:
        assert len(batch) % 2 == 0
        for row in batch:
            assert sum(map(len, row)) <= length and len(row) <= planner.slots
            for sample in row:
                label = [gloss for index, _ in sample.parts for gloss in rows[index].glosses]
                assert len(sample) >= min_frames(label, 4) and len(label) <= planner.label_length
                seen |= {index for index, _ in sample.parts}
    assert seen == set(range(len(rows)))


def test_single_signs_are_joined_into_sentences_of_one_signer():
    rows = [Row(str(i), Clip(Path()), ("ABC"[i % 3],), signer="xy"[i % 2]) for i in range(30)]
    batches = Planner(rows, [12] * 30, range(30), load_settings("tiny")).plan(0)
    samples = [sample for _, batch in batches for row in batch for sample in row]
    assert set(Counter(len(sample.parts) for sample in samples)) == {1, 2, 3, 4, 5, 6}
    assert all(len({rows[index].signer for index, _ in sample.parts}) == 1 for sample in samples)


@pytest.mark.parametrize(("examples", "passes"), [(1, 30), (3, 10), (40, 1)])
def test_a_small_dictionary_is_repeated_until_each_sign_has_enough_examples(examples, passes):
    rows = [Row(str(i), Clip(Path()), (gloss,)) for i, gloss in enumerate("ABC" * examples)]
    settings = load_settings("edge", batch_size=1)
    batches = Planner(rows, [12] * len(rows), range(len(rows)), settings).plan(0)
    shown = Counter(index for _, (row,) in batches for sample in row for index, _ in sample.parts)
    assert shown == dict.fromkeys(range(len(rows)), passes)


def test_labels_and_frames_stay_together_when_clips_are_packed(tmp_path):
    lines = ["id,path,glosses"]
    for number in range(1, 10):
        np.save(tmp_path / f"{number}.npy", np.full((20 + 3 * number, 2), number, "float32"))
        lines.append(f"{number},{number}.npy,G{number} G{number}")
    (tmp_path / "m.csv").write_text("\n".join(lines))
    data = Dataset(tmp_path / "m.csv", load_settings("tracks", **SMALL, noise=0, zoom=0))
    inputs, targets = Batches(data, MLTSFNet.from_preset(data.settings, data.vocabulary))[0]
    assert (targets["spans"][:, 1, 1] > 0).any()
    for frames, length, labels, spans in zip(*inputs.values(), *targets.values(), strict=True):
        assert 4 * spans[:, 1].sum() == length
        for label, (first, steps) in zip(labels, spans, strict=True):
            np.testing.assert_allclose(frames[4 * first : 4 * (first + steps)], label[0], rtol=1e-5)


def test_stalls_hide_their_share_of_the_frames_and_keep_the_rest_in_place():
    order = frame_order(5000, 5000, Augmentation(stall=0.1), np.random.default_rng(0))
    behind = np.arange(5000) - order
    assert np.mean(behind > 0) == pytest.approx(0.1, abs=0.02) and behind.min() == 0
    assert (np.diff(order) >= 0).all()
