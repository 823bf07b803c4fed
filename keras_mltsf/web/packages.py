"""Others' JavaScript: fetched once with `npm pack`, checked by hash, and cached."""

import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from keras_mltsf.data.entries import write_entry
from keras_mltsf.errors import InputError
from keras_mltsf.files import named_or_fetched

FOLDER = "packages"
FOLDER_VARIABLE = "MLTSF_PACKAGES"


class Package(NamedTuple):
    name: str
    version: str
    sha256: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def archive(self) -> str:
        """As `npm pack` names it."""
        return f"{self.name.lstrip('@').replace('/', '-')}-{self.version}.tgz"


LITERT = Package(
    "@litertjs/core", "2.5.3", "a97660833e9e7e1063c95e12016718881240b14f7438728a2f62785e912d30fd"
)
MEDIABUNNY = Package(
    "mediabunny", "1.66.7", "4183287ab2c9b12bea6a90bc73f5aadf1602b09a19c558ae42df03c93cab14e2"
)
FFLATE = Package(
    "fflate", "0.8.4", "fb742a2bbbd6a68afe814a60ae109e18433e2fee4a6a4980f3dec0141306c952"
)
D3_DSV = Package(
    "d3-dsv", "3.0.2", "aec495582edab68b182e732260b9bdc4661f40cc391e93ca5d62cb303d525550"
)
PACKAGES = (LITERT, MEDIABUNNY, FFLATE, D3_DSV)


def archives() -> dict[Package, bytes]:
    """Each package as it was published: from the user's folder, or the cache."""
    return named_or_fetched(FOLDER_VARIABLE, FOLDER, _checked, _fetch)


def members(archive: bytes, *names: str) -> dict[str, bytes]:
    """Some files of a package."""
    found = {}
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            name = member.name.removeprefix("package/")
            if name in names and (file := tar.extractfile(member)):
                found[name] = file.read()
    return found


def _checked(folder: Path) -> dict[Package, bytes]:
    found = {}
    for package in PACKAGES:
        path = folder / package.archive
        found[package] = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(found[package]).hexdigest() != package.sha256:
            raise InputError(f"{path} is missing or damaged; `npm pack {package}` fetches it")
    return found


def _fetch(folder: Path) -> None:
    command = ["pack", *map(str, PACKAGES)]
    advice = f"set {FOLDER_VARIABLE} to a folder with the files from `npm {' '.join(command)}`"
    npm = shutil.which("npm")
    if npm is None:
        raise InputError(f"LiteRT.js is fetched with npm; install Node.js, or {advice}")
    print("Fetching LiteRT.js and three small libraries with npm (14 MB), once.", file=sys.stderr)
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [npm, *command, "--ignore-scripts", "--fetch-retries=0", "--loglevel=error"],
            cwd=scratch, capture_output=True, text=True, errors="replace",
        )  # fmt: skip
        if done.returncode:
            reason = done.stderr.strip().split("\n")[0]
            raise InputError(
                f"LiteRT.js could not be fetched ({reason}); connect once, or {advice}"
            )
        for path in Path(scratch).glob("*.tgz"):
            write_entry(folder / path.name, [path.read_bytes()])
