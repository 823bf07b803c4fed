"""`mltsf web`: the site's files, the server, and the page's download as a manifest."""

import http.client
import json
import re
import shutil
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import PurePosixPath

import pytest
from conftest import ROOT, STORED, mltsf, mltsf_without_tensorflow
from drawn_signer import SIGNS, write_clips
from page_driver import serving

from keras_mltsf import InputError, teach
from keras_mltsf.data import archive, read_manifest
from keras_mltsf.web import SiteServer, packages, site_files, write_site


def test_a_site_has_every_module_and_constant_that_its_code_names(web_files, taught):
    files, named = site_files(taught), set()
    for name in (name for name in files if name.startswith(("page/", "runtime/"))):
        source = files[name].decode()
        for target in re.findall(r'from "(.*?)"', source):
            assert (
                ROOT.joinpath(PurePosixPath(name).parent, target)
                .resolve()
                .relative_to(ROOT)
                .as_posix()
                in files
            )
        named |= set(re.findall(r"constants\.(\w+)", source))
        for names in re.findall(r"\{([\w\s,]+)\} =\s+[\w.#]*constants;", source):
            named |= set(re.findall(r"\w+", names))
    known = {
        key for site in (files, site_files(STORED / "int8"))
        for key in json.loads(site["build/build.json"])["constants"]
    }  # fmt: skip
    assert named - known == {"smallest_side"}  # only for a model that frames its signer
    assert b"Mozilla Public License" in files["licences.txt"]


def test_a_new_site_takes_the_old_ones_files_away_and_needs_no_tensorflow(
    web_files, taught, tmp_path
):
    mltsf_without_tensorflow("web", taught, "--out", tmp_path / "site")
    worker = (tmp_path / "site" / "service-worker.js").read_text()
    with pytest.raises(InputError, match="pass --overwrite"):
        write_site(STORED / "int8", tmp_path / "site")
    write_site(STORED / "int8", tmp_path / "site", overwrite=True)
    names = sorted(path.name for path in (tmp_path / "site" / "build").iterdir())
    assert names == ["build.json", "frame_encoder.tflite", "sequence_step.tflite"]
    assert (tmp_path / "site" / "service-worker.js").read_text() != worker
    with pytest.raises(InputError, match="this command's input"):
        write_site(tmp_path / "site" / "build", tmp_path / "site", overwrite=True)


def test_what_is_no_whole_video_build_is_refused(tmp_path):
    build = shutil.copytree(STORED / "int8", tmp_path / "builds" / "int8")
    for path, cause in ((STORED / "run", "mltsf export"), (build.parent, "one of its builds")):
        with pytest.raises(InputError, match=cause):
            site_files(path)
    description = json.loads((build / "build.json").read_text())
    description["card"]["preprocessing"] |= {"mean": [0.0], "scale": [1.0]}
    for change, cause in (({}, "takes tracks, not video"), ({"format_version": 9}, "upgrade")):
        (build / "build.json").write_text(json.dumps(description | change))
        with pytest.raises(InputError, match=cause):
            site_files(build)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "pass --out"),
        ("--out x --port 1", "needs --serve"),
        ("--serve --overwrite", "needs --out"),
    ],
)
def test_options_that_would_do_nothing_are_refused(options, cause, tmp_path):
    assert cause in mltsf("web", *options.split(), status=1, cwd=tmp_path).stderr


def test_packages_are_held_to_their_hashes_and_are_the_ones_type_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("MLTSF_PACKAGES", raising=False)
    with pytest.raises(InputError, match=r"install Node\.js, or set MLTSF_PACKAGES"):
        packages.archives()
    (tmp_path / packages.LITERT.archive).write_text("another")
    monkeypatch.setenv("MLTSF_PACKAGES", str(tmp_path))
    with pytest.raises(InputError, match=r"litertjs-core-.*\.tgz is missing or damaged"):
        packages.archives()
    tools = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    assert [p.name for p in packages.PACKAGES if tools.get(p.name) != p.version] == ["d3-dsv"]


def test_the_server_gives_only_the_site_and_only_to_this_machine():
    def status(path, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    with serving({"index.html": b"page"}) as server:
        assert server.server_address[0] == "127.0.0.1"
        assert [status(path) for path in ("/?a=b", "/../README.md", "/page/")] == [200, 404, 404]
        assert status("/", Host="signs.example") == 403
        with pytest.raises(InputError, match="is in use; name another with --port"):
            SiteServer({}, server.server_port)


def test_the_command_serves_a_site_without_signs(web_files):
    command = [sys.executable, "-m", "keras_mltsf", "web", "--serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[1]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert json.load(direct.open(f"{url}build/build.json"))["card"]["vocabulary"] == []
        finally:
            server.terminate()


def test_a_folder_or_a_zip_file_with_a_manifest_stands_for_it(tmp_path, monkeypatch):
    write_clips(tmp_path / "signs" / "manifest.csv", SIGNS[:2])
    packed = shutil.make_archive(tmp_path / "signs", "zip", tmp_path, "signs")
    for number, source in enumerate((tmp_path / "signs", packed, packed)):
        assert teach(source, tmp_path / f"build{number}").glosses == tuple(sorted(SIGNS[:2]))
    (tmp_path / "cut.zip").write_bytes((tmp_path / "signs.zip").read_bytes()[:999])
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    monkeypatch.setattr(archive, "MAX_BYTES", 999)
    for name, cause in (("cut", "as a ZIP file"), ("empty", "found 0"), ("signs", "unpack it")):
        with pytest.raises(InputError, match=cause):
            read_manifest(tmp_path / f"{name}.zip")
