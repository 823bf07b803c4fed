"""The `mltsf` command. Each command imports what it needs when it runs, to start quickly."""

import errno
import faulthandler
import io
import logging
import os
import sys
import warnings

import typer

import keras_mltsf
from keras_mltsf.cli import corpus, deploy, learn, lid, recognise, scores, teach, web
from keras_mltsf.cli.common import tell
from keras_mltsf.errors import InputError

app = typer.Typer(
    help="Sign-language video to glosses with mLTSF-Net. Start with: mltsf teach --help",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    learn.demo,
    teach.teach,
    teach.track,
    corpus.prepare,
    corpus.check,
    learn.train,
    scores.evaluate,
    scores.score,
    deploy.export,
    deploy.benchmark,
    web.web,
    recognise.transcribe,
    recognise.align,
    recognise.live,
):
    app.command()(_command)
app.add_typer(lid.app, name="lid")


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        print(keras_mltsf.__version__)
        raise typer.Exit


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Clips are spread over the cores. OpenCV's own threads would only spin between small images.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    if os.environ.get("MLTSF_DEBUG"):
        app(prog_name="mltsf")
    _silence_libraries()
    try:
        app(prog_name="mltsf")
    except InputError as error:
        tell(f"Error: {error}")
        sys.exit(1)
    except ModuleNotFoundError as error:
        tell(f"Error: this needs {error.name}, which comes with the full install of keras_mltsf")
        sys.exit(1)
    except OSError as error:
        is_full = error.errno == errno.ENOSPC
        advice = "; make room and run the same command again" if is_full else ""
        place = f"{error.filename}: " if error.filename else ""
        tell(f"Error: {place}{error.strerror or error}{advice}")
        sys.exit(1)


def _silence_libraries() -> None:
    """Native code writes its chatter straight to descriptor 2; Python keeps the real one."""
    sys.stderr.flush()
    sys.stderr = os.fdopen(os.dup(2), "w", 1, encoding="utf-8", errors="backslashreplace")
    faulthandler.enable(sys.stderr)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
