"""Trains a preset with some seeds, and prints each one's test WER with its 95% interval.

Test sentences that also occur in the training labels are scored apart from the others too. Run it
again after an interruption: finished runs are kept and unfinished ones resume.

    python benchmarks/accuracy.py TRAIN.csv DEV.csv TEST.csv --out runs/tiny --preset tiny --seeds 3
"""

import random
import statistics
from collections import Counter

from runs import hold_plan, mltsf, run_parser, train

from keras_mltsf import Recognizer
from keras_mltsf.data.manifest import read_manifest, write_manifest
from keras_mltsf.decoding.scoring import summarise, wer
from keras_mltsf.runtime.evaluation import hypotheses, rankings, score_rows


def few_examples(rows, count, seed):
    """So many clips of each label, as in a dictionary: a few random signers show every sign."""
    rng = random.Random(seed)
    signers = sorted({row.signer for row in rows})
    rank = dict(zip(signers, rng.sample(range(len(signers)), len(signers)), strict=True))
    takes, order = Counter(), {}
    for row in rng.sample(rows, len(rows)):
        takes[row.signer, row.glosses] += 1
        order[row.id] = takes[row.signer, row.glosses], rank[row.signer]
    by_label = {}
    for row in sorted(rows, key=lambda row: order[row.id]):
        by_label.setdefault(row.glosses, []).append(row)
    return [row for own in by_label.values() for row in own[:count]]


def scores_of(recognizer, rows, isolated):
    if isolated:
        found = [ranked[:1] for ranked in rankings(recognizer, rows)]
    else:
        found = hypotheses(recognizer, rows)
    return score_rows(rows, found, recognizer.card.decoding.protocol)


def cell(scores):
    if not scores:
        return ""
    form = "{wer:.1f} ({wer_interval[0]:.1f}–{wer_interval[1]:.1f}), {clips} clips"
    return form.format(**summarise(scores))


def main():
    parser = run_parser(__doc__, preset="auto")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--examples", type=int, help="train on so many clips of each label")
    parser.add_argument("--int8", action="store_true", help="also score the int8 build")
    parser.add_argument("--isolated", action="store_true", help="score top-1 errors, not WER")
    args = parser.parse_args()
    hold_plan(args, "examples")

    rows, dev, test = map(read_manifest, (args.train, args.dev, args.test))
    labels, results = {row.glosses for row in rows}, {}
    print("| Seed | Model | Minutes | Dev | Test | Seen | Unseen |\n" + "|---" * 7 + "|")
    for seed in range(args.seeds):
        run, manifest = args.out / f"seed{seed}", args.train
        if args.examples:
            manifest = args.out / f"seed{seed}.csv"
            write_manifest(manifest, few_examples(rows, args.examples, seed))
        minutes = sum(epoch["seconds"] for epoch in train(args, run, manifest, seed)) / 60
        models = {"keras": run}
        if args.int8:
            builds = args.out / f"seed{seed}-builds"
            mltsf("export", run, "--out", builds, "--quantize", "int8")
            models["int8"] = builds / "int8"
        for name, model in models.items():
            recognizer = Recognizer(model)
            scores, seen, unseen = scores_of(recognizer, test, args.isolated), [], []
            for row, score in zip(test, scores, strict=True):
                (seen if row.glosses in labels else unseen).append(score)
            results.setdefault(name, []).append(wer(scores))
            dev_wer = wer(scores_of(recognizer, dev, args.isolated))
            cells = [str(seed), name, f"{minutes:.0f}", f"{dev_wer:.1f}"]
            print(f"| {' | '.join([*cells, *map(cell, (scores, seen, unseen))])} |", flush=True)
    for name, values in results.items():
        print(f"| Mean | {name} | | | {statistics.mean(values):.1f} | | |")


if __name__ == "__main__":
    main()
