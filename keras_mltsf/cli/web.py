"""`mltsf web`."""

import contextlib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from keras_mltsf.cli import common
from keras_mltsf.errors import InputError

PORT = 8417
"""Fixed, as a browser keeps taught signs by address, and rare, as it keeps the page by it too."""


def web(
    build: Annotated[
        Path | None, Argument(help="A taught or exported build. Without one, no sign is known.")
    ] = None,
    out: Annotated[Path | None, Option(help="A folder to get the site.")] = None,
    serve: Annotated[bool, Option("--serve", help="Serve it to this machine.")] = False,
    port: Annotated[
        int | None, Option(min=0, max=65535, help=f"By default {PORT}; 0 takes any free one.")
    ] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Make a browser app that recognises signs and learns new ones, on a phone or a laptop."""
    if out is None and not serve:
        raise InputError("pass --out to write the site, or --serve to try it on this machine")
    if port is not None and not serve:
        raise InputError("--port needs --serve")
    if overwrite and out is None:
        raise InputError("--overwrite needs --out")
    from keras_mltsf.web import SiteServer, site_files, write_site

    if out is None:
        files = site_files(build)
    else:
        files = write_site(build, out, overwrite)
        size = sum(map(len, files.values())) / 1e6
        print(f"Saved {out} ({size:.1f} MB). For a phone, put it on any static host with HTTPS.")
    if serve:
        with SiteServer(files, PORT if port is None else port) as server:
            print(f"Open {server.url} in a browser. Ctrl-C stops it.", flush=True)
            with contextlib.suppress(KeyboardInterrupt):
                server.serve_forever()
