"""The paper's equations 5 to 12 with loops and float64, to check the fast layers against."""

import math

import numpy as np


def weights_of(layer):
    """For each scale: k, the embedding, and the weights of its convolutions, norms and denses."""

    def pairs(layers):
        return [tuple(w.astype(float) for w in one.get_weights()) for one in layers]

    scales = [
        (
            k,
            ptc.embedding.numpy().astype(float),
            pairs(ptc.convs),
            pairs(ptc.norms),
            pairs(ptc.denses),
        )
        for k, ptc in zip(layer.region_sizes, layer.fusers, strict=True)
    ]
    return scales, pairs([layer.cma.gate])[0]


def chosen_offsets(clip, t, k):
    candidates = [0] + [sign * distance for distance in range(1, k + 1) for sign in (-1, 1)]
    candidates = [offset for offset in candidates if 0 <= t + offset < len(clip)]
    chosen = []
    while candidates and len(chosen) < k:  # max takes the first of equals: nearer, then earlier
        chosen.append(max(candidates, key=lambda o: math.fsum(clip[t] * clip[t + o])))
        candidates.remove(chosen[-1])
    return sorted(chosen)


def one_scale(clip, t, k, embedding, convs, norms, denses):
    rows = [clip[t + offset] + embedding[k + offset] for offset in chosen_offsets(clip, t, k)]
    for (kernel, bias), (gamma, beta) in zip(convs, norms, strict=True):
        outputs = []
        for place in range(len(rows)):
            near = [n for n in (-1, 0, 1) if 0 <= place + n < len(rows)]
            y = bias + sum(rows[place + n] @ kernel[n + 1] for n in near)
            outputs.append(
                np.clip(beta + gamma * (y - y.mean()) / math.sqrt(y.var() + 1e-5), 0, None)
            )
        rows = outputs
    hidden = np.max(rows, axis=0) @ denses[0][0] + denses[0][1]
    return np.array([h * math.erfc(-h / 2**0.5) / 2 for h in hidden]) @ denses[1][0] + denses[1][1]


def fuse(clip, scales, gate, residual):
    result = clip * residual
    for t in range(len(clip)):
        odds = np.exp(clip[t] @ gate[0] + gate[1])
        for odd, scale in zip(odds, scales, strict=True):
            result[t] += odd / odds.sum() * one_scale(clip, t, *scale)
    return result
