"""Landmarks as users already have them."""

import numpy as np
import pytest
from drawn_signer import body, signing

from keras_mltsf import InputError, Recognizer
from keras_mltsf.data import Clip
from keras_mltsf.data.corpora.folders import sign_rows
from keras_mltsf.data.frontends import Landmarks
from keras_mltsf.data.pose_files import write_pose
from keras_mltsf.tracking.layout import BODY, HANDS, hands_of

SENTENCE = ["OPEN-WAVE", "FIST-RISE"]
CLIP = signing(SENTENCE, 50)
FACE = np.broadcast_to(CLIP[:, :1], (len(CLIP), 468, 3)) + np.linspace(-0.03, 0.03, 468)[:, None]
LEFT, RIGHT = CLIP[:, HANDS[0]], CLIP[:, HANDS[1]]


def tutorial(clip):
    pose = np.concatenate([clip[:, BODY], np.ones((len(clip), 33, 1))], -1)
    parts = [part.reshape(len(clip), -1) for part in (pose, FACE, clip[:, 33:])]
    return np.nan_to_num(np.concatenate(parts, 1))


LAYOUTS = {
    "ours": CLIP,
    "zeros": np.nan_to_num(CLIP),
    "minus one": np.nan_to_num(CLIP, nan=-1),
    "doubles in Fortran's order": np.asfortranarray(CLIP, ">f8"),
    "body first": np.concatenate([CLIP[:, BODY], FACE, LEFT, RIGHT], 1),
    "face first": np.concatenate([FACE, LEFT, CLIP[:, BODY], RIGHT], 1),
    "with irises": np.concatenate([CLIP[:, BODY], FACE, FACE[:, :10], LEFT, RIGHT], 1),
    "tutorial": tutorial(CLIP),
    "shares of a wide frame": tutorial(CLIP * (9 / 16, 1, 9 / 16)),
}


def read(path, **options):
    return np.array(list(Landmarks.usual().landmarks(Clip(path, **options))))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_landmarks(layout, tmp_path):
    np.save(tmp_path / "a.npy", LAYOUTS[layout])
    np.testing.assert_allclose(read(tmp_path / "a.npy"), CLIP, atol=1e-5)


@pytest.mark.parametrize("array", [CLIP * 720, np.nan_to_num(CLIP * 720).astype("int16")])
def test_pixels_give_the_same_glosses(array, taught, tmp_path):
    np.save(tmp_path / "a.npy", array)
    assert [g.gloss for g in Recognizer(taught).transcribe(tmp_path / "a.npy")] == SENTENCE


def test_the_tutorials_folders_are_clips_in_natural_order(tmp_path):
    for take in ("HELLO/0", "HELLO/1", "THANKS/0"):
        (tmp_path / take).mkdir(parents=True)
        for number, frame in enumerate(tutorial(CLIP)):
            np.save(tmp_path / take / str(number), frame)
    rows = sign_rows(tmp_path, None)
    assert [row.glosses for row in rows] == [("HELLO",), ("HELLO",), ("THANKS",)]
    np.testing.assert_allclose(read(rows[0].clip.path), CLIP, atol=1e-5)
    assert len(read(rows[0].clip.path, fps=30)) == (len(CLIP) + 1) // 2


def test_hands_in_the_order_of_detection_get_their_sides(tmp_path):
    paths = np.linspace(0.25, 0.75, 20)
    clip = np.array([body((x, 0.5), (1 - x, 0.6), [0.4] * 5) for x in paths])
    hands = hands_of(clip) * (3 / 4, 1, 3 / 4)
    hands[[0, 1, 7, 8, 15]] = hands[[0, 1, 7, 8, 15], ::-1]
    for array in (hands, hands.reshape(20, 42, 3)):
        np.save(tmp_path / "a.npy", array)
        np.testing.assert_allclose(hands_of(read(tmp_path / "a.npy")), hands_of(clip), atol=1e-5)
    np.save(tmp_path / "a.npy", clip[:, HANDS[1]] * (3 / 4, 1, 3 / 4))
    np.testing.assert_allclose(read(tmp_path / "a.npy")[:, HANDS[1]], clip[:, HANDS[1]], atol=1e-5)


def test_a_pose_file_keeps_its_own_rate_unless_that_cannot_be_true(tmp_path):
    from pose_format import Pose

    write_pose(tmp_path / "a.pose", CLIP.repeat(2, 0), 30, 720, 1280)
    np.testing.assert_allclose(read(tmp_path / "a.pose"), CLIP, atol=1e-5)
    pose = Pose.read((tmp_path / "a.pose").read_bytes())
    nose = pose.get_components(["POSE_LANDMARKS"], {"POSE_LANDMARKS": ["NOSE"]}).body.data[0, 0, 0]
    np.testing.assert_allclose(nose[:2], 720 * CLIP[0, 0, :2], rtol=1e-5)
    write_pose(tmp_path / "webm.pose", CLIP, 1000, 720, 1280)
    with pytest.raises(InputError, match="claims 1000 frames a second"):
        read(tmp_path / "webm.pose")
    assert len(read(tmp_path / "webm.pose", fps=15)) == len(CLIP)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((9, 17, 3)), "21, 42, 75, 543, 553 points"),
        (np.ones((9, 75, 5)), "2 or 3"),
        (np.ones((0, 75, 3)), "must be numbers"),
        (np.full((9, 75, 3), "x"), "must be numbers"),
        (np.ones((9, 6)), "not a track of 6 features"),
    ],
)
def test_other_arrays_are_refused_with_the_cause(array, message, tmp_path):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=rf"a\.npy: .*{message}"):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_cut_off_pose_file_is_refused(share, tmp_path):
    write_pose(tmp_path / "a.pose", CLIP, 15, 720, 1280)
    content = (tmp_path / "a.pose").read_bytes()
    (tmp_path / "a.pose").write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=r"a\.pose: not a readable \.pose file"):
        read(tmp_path / "a.pose")


@pytest.mark.parametrize(
    ("name", "gloss"),
    [
        ("hello", "hello"),
        ("hello_02", "hello"),
        ("hello2", "hello"),
        ("thank you (3)", "thank_you"),
        ("THANK-YOU take 1", "THANK-YOU"),
        ("สวัสดี_1", "สวัสดี"),
        ("7_1", "7"),
        ("A", "A"),
    ],
)
def test_a_flat_folder_takes_glosses_from_file_names(name, gloss, tmp_path):
    np.save(tmp_path / f"{name}.npy", CLIP)
    assert [row.glosses for row in sign_rows(tmp_path, None)] == [(gloss,)]


def test_a_cameras_file_name_is_no_gloss(tmp_path):
    np.save(tmp_path / "IMG_0412.npy", CLIP)
    with pytest.raises(InputError, match="name the clip after its gloss"):
        sign_rows(tmp_path, None)
