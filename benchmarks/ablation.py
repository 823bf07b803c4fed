"""Trains the variants of the paper's Tables 4 to 8 on any corpus, and prints them as a table.

Run it again after an interruption: finished rows are kept and unfinished ones resume.

    python benchmarks/ablation.py TRAIN.csv DEV.csv TEST.csv --out runs/ablation --epochs 5
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor

from runs import hold_plan, mltsf, run_parser, train

from keras_mltsf.files import write_text

ALL, ONE = "region_sizes=[16,12,8] similarity=dot", "region_sizes=[16] similarity=dot"

# Table, name, settings, the paper's test WER on PHOENIX-2014, and whether it gets every seed.
ROWS = [
    (4, "no fusion (FCN)", "region_sizes=[]", 26.0, True),
    (4, "k = 8, 12, 16", ALL, 23.5, True),
    (4, "k = 16", ONE, 24.2, True),
    (4, "k = 8", "region_sizes=[8] similarity=dot", 24.9, False),
    (4, "k = 12", "region_sizes=[12] similarity=dot", 24.5, False),
    (4, "k = 20", "region_sizes=[20] similarity=dot", 25.2, False),
    (4, "k = 8, 12", "region_sizes=[12,8] similarity=dot", 24.5, False),
    (4, "k = 8, 16", "region_sizes=[16,8] similarity=dot", 24.2, False),
    (4, "k = 12, 16", "region_sizes=[16,12] similarity=dot", 23.9, False),
    (5, "k = 16, global selector", f"{ONE} selector=global", 26.5, False),
    (5, "k = 16, centre selector", "region_sizes=[16] selector=centre", 25.0, False),
    (6, "k = 16, no position embedding", f"{ONE} positions=false", 24.7, False),
    (6, "k = 16, no convolutions", f"{ONE} convolutions=false", 25.6, False),
    (6, "k = 16, mean pooling", f"{ONE} pooling=mean", 24.4, False),
    (7, "k = 8, 12, 16, average aggregation", f"{ALL} aggregation=average", 23.9, False),
    (8, "k = 16, local sparse attention", f"{ONE} fuser=attention", 36.6, False),
    (
        8,
        "k = 16, non-local sparse attention",
        f"{ONE} fuser=attention selector=global",
        46.6,
        False,
    ),
    (3, "k = 8, 12, 16, with GFE", f"{ALL} enhancement_weight=0.05", 23.0, True),
    ("", "k = 8, 12, 16, no residual", f"{ALL} residual=false", None, False),
    ("", "the preset's own fusion", "", None, True),
]


def measure(args, name, settings, seed):
    """The row's dev and test WER, from its result file if it has one."""
    run = args.out / f"{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')}-seed{seed}"
    result = run.with_suffix(".json")
    if not result.exists():
        options = ["--epochs", args.epochs, *(f"--set={change}" for change in settings.split())]
        dev = min(epoch["val_wer"] for epoch in train(args, run, args.train, seed, *options))
        test = json.loads(mltsf("evaluate", run, args.test, "--json"))
        write_text(
            result, json.dumps({"dev": dev, "test": test["wer"], "interval": test["wer_interval"]})
        )
    return json.loads(result.read_text())


def main():
    parser = run_parser(__doc__, preset="tiny")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=2, help="for the main rows")
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    args = parser.parse_args()

    hold_plan(args, "test", "epochs")
    rows = [row for row in ROWS if re.search(args.only, row[1])]
    with ThreadPoolExecutor(args.jobs) as pool:
        pending = [
            [
                pool.submit(measure, args, name, settings, s)
                for s in range(args.seeds if main else 1)
            ]
            for _, name, settings, _, main in rows
        ]
    print("| Table | Variant | Dev | Test (95% interval) | Paper's test |\n|---|---|---|---|---|")
    for (table, name, _, paper, _), futures in zip(rows, pending, strict=True):
        results = [future.result() for future in futures]
        dev = " / ".join(f"{r['dev']:.1f}" for r in results)
        test = " / ".join(
            "{test:.1f} ({interval[0]:.0f}–{interval[1]:.0f})".format(**r) for r in results
        )
        print(f"| {table} | {name} | {dev} | {test} | {paper or ''} |")


if __name__ == "__main__":
    main()
