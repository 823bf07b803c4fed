"""The demo's invented signs as landmarks, and pictures in which the tracker finds a signer."""

import cv2
import numpy as np
from matplotlib import cbook

from keras_mltsf.data.synthetic import GLOSSES, perform
from keras_mltsf.tracking import layout
from keras_mltsf.tracking.layout import ELBOWS, EYES, HANDS, INDEX_FINGERS, SHOULDERS, WRISTS

SIGNS = GLOSSES[::2] + GLOSSES[3::4]


def body(right=(0.3, 1.2), left=(0.7, 1.2), fingers=(1,) * 5):
    """(75, 3) for a signer whose shoulders are 0.3 wide, with each wrist where it is asked."""
    points = layout.nobody()
    points[layout.BODY] = (0.5, 1.3, 0)
    points[:11] = (0.5, 0.32, 0)
    points[EYES] = [(0.53, 0.29, 0), (0.47, 0.29, 0)]
    points[SHOULDERS] = [(0.65, 0.5, 0), (0.35, 0.5, 0)]
    points[ELBOWS] = [(0.7, 0.75, 0), (0.3, 0.75, 0)]
    for side, wrist in enumerate((left, right)):
        hand = 0.07 * layout.open_hand(fingers) * (2 * side - 1, 1, 1) + (*wrist, 0)
        points[[WRISTS[side], INDEX_FINGERS[side], layout.LITTLE_FINGERS[side]]] = hand[[0, 5, 17]]
        if wrist[1] < 1:
            points[HANDS[side]] = hand
    return points


def signing(glosses, seed=0):
    """A take of a sentence, from rest to rest, by a signer of some size who stands somewhere."""
    rng = np.random.default_rng(seed)
    poses = perform(glosses, rng)
    heights = np.where(poses[:, 1] > 0.85, 1.2, poses[:, 1])
    rows = [body((1 - p[0], y), fingers=p[2:]) for p, y in zip(poses, heights, strict=True)]
    points = np.array(rows) + rng.normal(0, 0.0005, (len(rows), 75, 3))
    return (points * rng.uniform(0.6, 1) + (rng.uniform(0, 0.2), 0, 0)).astype("float32")


def write_clips(manifest, sentences, seed=0):
    lines = ["id,path,glosses"]
    manifest.parent.mkdir(parents=True, exist_ok=True)
    for number, sentence in enumerate(sentences):
        name = f"{manifest.stem}{number}"
        np.save(manifest.with_name(name), signing(sentence.split(), seed + number))
        lines.append(f"{name},{name}.npy,{sentence}")
    manifest.write_text("\n".join(lines) + "\n")
    return manifest


def sentences(count, seed=0):
    """Each has one sign of each hand shape."""
    rng = np.random.default_rng(seed)
    by_shape = [[gloss for gloss in SIGNS if gloss[0] == initial] for initial in "FPO"]
    return [" ".join(rng.permutation([rng.choice(own) for own in by_shape])) for _ in range(count)]


def portrait():
    """Matplotlib's sample photograph, 512 by 600, whose nose is at about (265, 220)."""
    return cv2.imread(cbook.get_sample_data("grace_hopper.jpg", False), cv2.IMREAD_COLOR_RGB)


def filmed(move):
    """Pictures at 15 frames a second of an open hand that is real enough for the tracker.

    It comes up, makes the move "rise" or "sweep" beside the portrait, and goes.
    """
    scene = cv2.resize(portrait(), (300, 352))
    scene = cv2.copyMakeBorder(scene, 60, 68, 170, 170, cv2.BORDER_REPLICATE)
    path = {"rise": [(170, 380), (170, 190)], "sweep": [(130, 400), (400, 400)]}[move]
    return (
        [scene] * 10 + [_with_hand(scene, wrist) for wrist in np.linspace(*path, 20)] + [scene] * 20
    )


def _with_hand(scene, wrist):
    image, at = scene.copy(), (62 * layout.open_hand([1] * 5)[:, :2] + wrist).round().astype(int)
    cv2.line(image, at[0].tolist(), (at[0] + (-30, 300)).tolist(), (205, 155, 125), 34)
    palm = np.r_[at[[1, 2, 5, 9, 13, 17]], at[0] + [(-15, 0), (15, 0)]]
    cv2.fillConvexPoly(image, cv2.convexHull(palm), (228, 178, 148))
    for width, colour in ((16, (160, 110, 90)), (13, (215, 165, 135)), (8, (232, 184, 155))):
        cv2.polylines(image, list(at[1:].reshape(5, 4, 2)), False, colour, width, cv2.LINE_AA)
    return cv2.GaussianBlur(image, (0, 0), 1)
