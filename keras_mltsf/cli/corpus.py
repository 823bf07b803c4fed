"""`mltsf prepare` and `mltsf check`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from keras_mltsf.cli import common
from keras_mltsf.cli.common import tell
from keras_mltsf.errors import InputError
from keras_mltsf.files import read_text, write_text
from keras_mltsf.outputs import Outputs

Corpus = Literal["phoenix2014", "phoenix2014t", "csl-daily", "folders", "elan"]


def prepare(
    corpus: Annotated[Corpus, Argument()],
    root: Annotated[Path, Argument(exists=True, help="The corpus's folder.")],
    out: Annotated[Path, Option(help="Gets train.csv, dev.csv, test.csv and any recipes.")],
    seed: Annotated[int | None, Option(help="For corpora without splits; 0.")] = None,
    signer_pattern: Annotated[
        str | None, Option(help="folders: a regex for a clip's signer.")
    ] = None,
    tier: Annotated[list[str] | None, Option(help="elan: a gloss tier; * and ? work.")] = None,
    sentence_tier: Annotated[str | None, Option(help="elan: the tier to cut at.")] = None,
    media: Annotated[str | None, Option(help="elan: the video, e.g. '*{participant}*'.")] = None,
    pause: Annotated[float | None, Option(min=0, help="elan: seconds that end a clip; 1.")] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write manifests for a corpus."""
    from keras_mltsf.data import write_manifest
    from keras_mltsf.data.corpora import elan, folders, public, splits

    if corpus != "folders":
        common.refuse_unused(f"on {corpus}", signer_pattern=signer_pattern)
    if corpus != "elan":
        options = {"tier": tier or None, "sentence_tier": sentence_tier, "media": media}
        common.refuse_unused(f"on {corpus}", **options, pause=pause)
    recipes = () if corpus in ("elan", "folders") else ("paper", "base")
    outputs = Outputs("a prepared corpus", overwrite)
    outputs.claim(*(out / f"{split}.csv" for split in public.SPLITS))
    outputs.claim(*(out / f"{preset}.toml" for preset in recipes))
    rows, found = [], None
    if corpus == "elan":
        choices = elan.Choices(tier or (), sentence_tier, media, 1.0 if pause is None else pause)
        rows = elan.elan_rows(root, choices, tell)
    elif corpus == "folders":
        found = folders.given_splits(root, signer_pattern)
        rows = [] if found else folders.sign_rows(root, signer_pattern, least_glosses=2)
    else:
        found = getattr(public, corpus.replace("-", "_"))(root)
    if found:
        common.refuse_unused("on a corpus that has its own splits", seed=seed)
    else:
        found, grouping = splits.split_rows(rows, seed or 0, keep_glosses=corpus == "folders")
        tell(f"Split by {grouping}, with seed {seed or 0}.")
    for note in splits.remarks(found):
        tell(note)
    for preset in recipes:
        with outputs.writing(path := out / f"{preset}.toml"):
            write_text(path, read_text(public.RECIPES / f"{corpus}-{preset}.toml"))
    for split in public.SPLITS:
        path, rows = out / f"{split}.csv", found.get(split, [])
        with outputs.writing(path):
            write_manifest(path, rows)
        print(f"{path}: {len(rows)} clips, {sum(len(row.glosses) for row in rows)} glosses")
        if absent := [row.clip.path for row in rows if not row.clip.path.exists()]:
            tell(f"{len(absent)} of its clips are not on disk, such as {absent[0]}")
        if not rows:
            tell(f"No clip could be spared for {split}; add some before you use it.")


def check(
    manifests: Annotated[list[Path], Argument(help="The training manifest first.")],
    preset: common.Preset = None,
    config: common.Config = None,
    overrides: common.Overrides = None,
    preview: Annotated[Path | None, Option(help="A PNG of what the model will see.")] = None,
    json: common.Json = False,
) -> None:
    """Find every problem in manifests, and what they share. Exits with 1 if there is any."""
    from keras_mltsf.data import check as checking
    from keras_mltsf.data.manifest import parse_manifest

    if preview and preview.suffix.lower() != ".png":
        raise InputError(f"--preview writes a PNG; {preview} must end in .png")
    inputs = [row.clip.path for path in manifests for row in parse_manifest(path)[0]]
    outputs = Outputs("a preview", True, [*inputs, *manifests, config])
    outputs.claim(preview)
    found = checking.check(manifests, common.settings_from(preset, config, overrides))
    if json:
        common.print_json({
            "clips": sum(counts["clips"] for counts in found.manifests),
            "glosses": sum(counts["glosses"] for counts in found.manifests),
            "preset": found.preset,
            "vocabulary": found.vocabulary,
            "problems": found.problems,
            "shared_signers": found.shared_signers,
            "manifests": found.manifests,
        })  # fmt: skip
    else:
        tell(f"Read as the preset {found.preset} would.")
        for counts in found.manifests:
            print(
                "{path}: {clips} clips, {glosses} glosses, vocabulary {vocabulary} "
                "({out_of_vocabulary:.2f}% unknown to the first manifest), {signers} signers, "
                "{frames[min]} to {frames[max]} frames (median {frames[median]:g})".format(**counts)
            )
        if found.shared_signers:
            print(
                f"Signers in more than one manifest: {', '.join(map(repr, found.shared_signers))}"
            )
        print(*found.problems, f"Problems: {len(found.problems)}", sep="\n")
    if preview and found.readable:
        from keras_mltsf.reporting import plots

        figure = plots.preview(found.readable, found.preprocessing)
        with outputs.writing(preview):
            plots.save(figure, preview)
        if key := plots.key_of(figure):
            tell(key)
    raise Exit(bool(found.problems))
