"""The examples, and the code and settings in the manual."""

import doctest
import re
import shlex
import shutil
import sys

import msgspec
import numpy as np
import pytest
import typer.main
from conftest import ROOT, STORED, run
from drawn_signer import SIGNS, signing

import keras_mltsf
from keras_mltsf.cli import app
from keras_mltsf.settings import Settings, flatten, name_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "export" / "README.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


@pytest.fixture
def project(corpus, tmp_path):
    """A folder with the files that the manual's code names."""
    shutil.copytree(corpus, tmp_path, dirs_exist_ok=True)
    shutil.copytree(STORED / "run", tmp_path / "runs" / "first")
    shutil.copytree(STORED / "int8", tmp_path / "builds" / "int8")
    shutil.copy(STORED / "clip.mp4", tmp_path)
    (tmp_path / "signs").mkdir()
    for gloss in SIGNS:
        np.save(tmp_path / "signs" / gloss, signing([gloss]))
    return tmp_path


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_in_the_manual_runs(page, project):
    code = re.sub(r"epochs=\d+", "epochs=1", "\n".join(blocks(page, "python")))
    run(sys.executable, "-c", code, cwd=project)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_commands_and_links_in_the_manual_exist(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["mltsf"]:
            command = typer.main.get_command(app).commands[words[1]]
            command = command.commands[words[2]] if words[1] == "lid" else command
            known = {name for option in command.params for name in option.opts}
            assert {word for word in words if word.startswith("--")} <= known, line
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "training.md").read_text()
    keys = set(flatten(msgspec.to_builtins(Settings("")))) - {"preset"}
    assert not {key for key in keys if f"`{name_of(key)}`" not in page}


def test_the_fit_example(project):
    done = run(sys.executable, ROOT / "examples" / "fit.py", "train.csv", "dev.csv", 1, cwd=project)
    assert "val_wer" in done.stdout and (project / "signs.keras").exists()


def test_the_own_model_example():
    assert float(run(sys.executable, ROOT / "examples" / "own_model.py").stdout.split()[-1]) > 0.9


def public_classes():
    names = [(keras_mltsf, keras_mltsf.__all__), (keras_mltsf.layers, keras_mltsf.layers.__all__)]
    found = (getattr(package, name) for package, own in names for name in own)
    return sorted({own for own in found if isinstance(own, type)}, key=lambda own: own.__name__)


def test_each_public_class_has_a_summary_and_an_example_that_runs(project, monkeypatch):
    monkeypatch.chdir(project)
    for own in public_classes():
        assert own.__doc__.split("\n")[0].endswith("."), own
        failed, tried = doctest.testmod(sys.modules[own.__module__])
        assert "Example:" in own.__doc__ and tried and not failed, own


def test_no_docstring_lacks_its_summary():
    sources = (ROOT / "keras_mltsf").rglob("*.py")
    assert not [path for path in sources if re.search('"""(Attributes|Args):', path.read_text())]
