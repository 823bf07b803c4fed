"""`mltsf evaluate` and `mltsf score`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import keras_mltsf
from keras_mltsf.cli import common
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.outputs import Outputs
from keras_mltsf.run_files import model_file


def evaluate(
    model: common.Model,
    manifest: common.Manifest,
    isolated: Annotated[
        bool, Option("--isolated", help="Each clip holds one sign: score top-1 and top-5.")
    ] = False,
    protocol: common.Protocol = None,
    beam: common.Beam = None,
    lm: common.Lm = None,
    hypotheses: Annotated[Path | None, Option(help="Write them as CSV, for `score`.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML page about the errors.")] = None,
    show: Annotated[list[str] | None, Option(help="A clip id for the report to picture.")] = None,
    threads: common.Threads = None,
    json: common.Json = False,
) -> None:
    """Measure a model's word error rate on a manifest."""
    from keras_mltsf.data import read_manifest
    from keras_mltsf.data.table import write_table
    from keras_mltsf.decoding.scoring import verdict
    from keras_mltsf.runtime import evaluation

    rows = read_manifest(manifest)
    refuse(
        [f"{manifest} has no clip {name!r}" for name in {*(show or [])} - {row.id for row in rows}]
    )
    if isolated:
        common.refuse_unused("with --isolated, which ranks every gloss", beam=beam, lm=lm)
    if not report:
        common.refuse_unused("without --report", show=show or None)
    if hypotheses and report and hypotheses.resolve() == report.resolve():
        raise InputError("--hypotheses and --report name the same file")
    inputs = [manifest, model_file(model), lm, *(row.clip.path for row in rows)]
    tables, pages = (Outputs(kind, True, inputs) for kind in ("hypotheses", "a report"))
    tables.claim(hypotheses)
    pages.claim(report)
    recognizer = keras_mltsf.Recognizer(model, threads, beam, lm, protocol)
    decoding = recognizer.card.decoding
    method, tops = recognizer.card.method, {}
    if isolated:
        ranked = evaluation.rankings(recognizer, rows)
        tops = {f"top{count}": evaluation.top_accuracy(rows, ranked, count) for count in (1, 5)}
        method, found = f"{decoding.protocol}, one sign a clip", [own[:1] for own in ranked]
    else:
        found = evaluation.hypotheses(recognizer, rows)
    scores = evaluation.score_rows(rows, found, decoding.protocol)
    known = set(recognizer.card.vocabulary)
    unknown = [(row, gloss) for row in rows for gloss in row.glosses if gloss not in known]
    common.tell_some(
        [row.problem(f"the model does not know {g!r}; it counts as an error") for row, g in unknown]
    )
    extra = {"protocol": decoding.protocol, "decoding": decoding, "unknown_glosses": len(unknown)}
    _print_scores(scores, method, extra | tops | {"method": method}, json)
    if warning := verdict(scores):
        common.tell(warning)
    if hypotheses:
        lines = ((row.id, " ".join(own)) for row, own in zip(rows, found, strict=True))
        with tables.writing(hypotheses):
            write_table(hypotheses, ("id", "glosses"), lines)
    if report:
        from keras_mltsf.reporting import write_report

        with pages.writing(report):
            write_report(report, recognizer, rows, scores, model, method, show or [])


def score(
    references: Annotated[Path, Argument(help="CSV (id,glosses), .stm or .ctm.")],
    hypotheses: Annotated[Path, Argument(help="CSV (id,glosses), .stm or .ctm.")],
    protocol: common.Protocol = "plain",
    json: common.Json = False,
) -> None:
    """Score any system's output against references."""
    from keras_mltsf.data.transcripts import paired, read_transcripts
    from keras_mltsf.decoding.scoring import score_clip

    wanted, found, rules = (
        read_transcripts(references),
        read_transcripts(hypotheses),
        protocol or "plain",
    )
    if not wanted:
        raise InputError(f"{references} holds no references")
    refuse([
        f"{hypotheses}, row {own.row}: the id {name!r} is not in {references}"
        for name, own in found.items() if name not in wanted
    ])  # fmt: skip
    missing = [name for name in wanted if name not in found]
    common.tell_some(
        [f"{hypotheses} has nothing for {name!r}; scored as empty" for name in missing]
    )
    scores = [
        score_clip(part.glosses, heard, rules, name, part.signer)
        for name, own in wanted.items()
        for part, heard in paired(own, found.get(name))
    ]
    _print_scores(scores, rules, {"protocol": rules, "missing": missing}, json)


def _print_scores(scores: Sequence[Any], method: str, extra: dict[str, Any], json: bool) -> None:
    from keras_mltsf.decoding.scoring import by_gloss, summarise
    from keras_mltsf.runtime.captions import printable

    summary = summarise(scores)
    if json:
        common.print_json(summary | extra | {"by_gloss": by_gloss(scores)})
        return
    print(
        "WER {wer:.2f}% (95% interval {wer_interval[0]:.2f} to {wer_interval[1]:.2f}; {method})\n"
        "{substitutions} substitutions, {deletions} deletions, {insertions} insertions in "
        "{reference_glosses} glosses of {clips} clips".format(method=method, **summary)
    )
    if "top1" in extra:
        print("Right: top-1 {top1:.2f}%, top-5 {top5:.2f}%".format(**extra))
    if len(summary["wer_by_signer"]) > 1:
        common.print_table(
            [[printable(s), f"{wer:.2f}%"] for s, wer in summary["wer_by_signer"].items()]
        )
