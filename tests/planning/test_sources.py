import hashlib
import io
import json
import shutil
import tarfile
import threading
from datetime import date, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.repos import Repo, tree

from harnessforge.errors import InputError
from harnessforge.planning.sources import open_source
from harnessforge.planning.sources.addresses import parse
from harnessforge.planning.sources.licence import detect_licence
from harnessforge.records.forge import Forge
from harnessforge.records.store import Store

MIT = "Permission is hereby granted, free of charge, to any person obtaining a copy"
GPL, APACHE = "GNU GENERAL PUBLIC LICENSE\nVersion 3", "Apache License, Version 2.0"


class Handler(SimpleHTTPRequestHandler):
    def guess_type(self, path):
        return "application/vnd.pypi.simple.v1+json" if path.endswith("index.html") else "application/octet-stream"

    def log_message(self, *arguments):
        pass


@pytest.fixture
def served(tmp_path):
    """A folder, and the address on loopback at which it is served."""
    (tmp_path / "served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield tmp_path / "served", f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "my project")
    repo.commit("Start", {"a.py": "a = 1\n"}, tag="v1")
    repo.commit("Go on", {"a.py": "a = 2\n"})
    return repo


def holds(forge, text):
    return any(text.encode() in path.read_bytes() for path in forge.root.rglob("*") if path.is_file())


@pytest.mark.parametrize("form", ["folder", "bare", "url", "shallow", "worktree"])
def test_a_local_repository_is_copied_and_not_referred_to(forge, repo, tmp_path, form):
    path, head = tmp_path / "copy.git", repo.git("rev-parse", "HEAD")
    if form == "worktree":
        repo.git("worktree", "add", "-q", "--detach", str(path))
    else:
        options = {"bare": ["--bare"], "shallow": ["--depth=1"]}.get(form, [])
        repo.git("clone", "-q", *options, repo.path.as_uri(), str(path))
    source = open_source(forge, path.as_uri() if form == "url" else str(path))
    shutil.rmtree(path)
    shutil.rmtree(repo.path)
    assert (source.name, source.repo, source.head, source.github) == ("copy", "local:copy", head, None)
    assert source.store.text(head, "a.py") == "a = 2\n"
    assert source.store.git("rev-list", "--count", head).strip() == (b"1" if form == "shallow" else b"2")
    assert not holds(forge, str(tmp_path))


def test_a_second_fetch_brings_new_commits_and_no_stash(forge, repo):
    open_source(forge, str(repo.path))
    newest = repo.commit("More", {"a.py": "a = 3\n"}, tag="v2")
    (repo.path / "a.py").write_text("private\n")
    repo.git("stash")
    source = open_source(forge, str(repo.path))
    assert (source.name, source.head, list(source.tags)) == ("my-project", newest, ["v1", "v2"])
    assert repo.git("rev-parse", "stash") not in source.store.repo


def test_a_clone_is_named_by_its_origin_without_the_token(forge, repo):
    repo.git("remote", "add", "origin", "https://me:made-up-token@github.com/owner/project.git")
    source = open_source(forge, str(repo.path))
    assert (source.repo, source.github) == ("https://github.com/owner/project", "owner/project")
    assert not holds(forge, "made-up-token")


def test_a_url_is_fetched_and_its_credential_is_never_kept_or_shown(forge, repo, served):
    folder, host = served
    repo.git("clone", "-q", "--bare", ".", str(folder / "project.git"))
    repo.git("--git-dir", str(folder / "project.git"), "update-server-info")
    url = f"http://me:made-up-token@{host}/project.git"
    source = open_source(forge, url)
    assert (source.repo, source.head) == (f"http://{host}/project.git", repo.git("rev-parse", "HEAD"))
    assert not holds(forge, "made-up-token")
    with pytest.raises(InputError, match="Cannot fetch") as refusal:
        open_source(forge, url.replace("project", "missing"))
    assert "made-up-token" not in str(refusal.value)
    assert not forge.store_path("missing").exists()
    shutil.rmtree(folder / "project.git")
    assert open_source(forge, url).head == source.head


@pytest.mark.parametrize(
    "source",
    [
        "owner/repo",
        "git@github.com:owner/repo.git",
        "ssh://git@github.com/owner/repo",
        "https://github.com/owner/repo/",
    ],
)
def test_a_github_repository_has_one_name(source):
    assert (parse(source).repo, parse(source).name) == ("https://github.com/owner/repo", "repo")


@pytest.mark.parametrize("source", ["", "--upload-pack=x", "ext::sh -c x", "pypi:a==1", "./missing/folder"])
def test_what_is_no_source_is_refused(source):
    with pytest.raises(InputError, match="pypi:PACKAGE"):
        parse(source)


def test_a_folder_inside_a_repository_or_one_with_no_commit_is_refused(forge, repo, tmp_path):
    (repo.path / "inner").mkdir()
    with pytest.raises(InputError, match="not the top folder"):
        open_source(forge, str(repo.path / "inner"))
    with pytest.raises(InputError, match="no commit"):
        open_source(forge, str(Repo(tmp_path / "empty").path))


def publish(folder, versions):
    """Lists source releases, a day apart in the order given. The one numbered 1.1 of `demo` is yanked."""
    folder.mkdir()
    files = []
    for day, version in enumerate(versions):
        archive = folder / f"{folder.name}-{version}.tar.gz"
        with tarfile.open(archive, "w:gz") as tar:
            for name in ("demo.py", "PKG-INFO", "src/demo.egg-info/SOURCES.txt", "../outside", ".git/config"):
                member = tarfile.TarInfo(f"{folder.name}-{version}/{name}")
                member.size = len(version)
                tar.addfile(member, io.BytesIO(version.encode()))
        files.append({"filename": archive.name, "url": archive.name, "yanked": archive.name == "demo-1.1.tar.gz"})
        files[-1]["hashes"] = {"sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
        files[-1]["upload-time"] = f"{date(2025, 1, 1) + timedelta(day)}T00:00:00Z"
    (folder / "index.html").write_text(
        json.dumps({"meta": {"api-version": "1.0"}, "name": folder.name, "files": files})
    )


@pytest.fixture
def index(served):
    """Serves the package `demo`, and makes forges that fetch from it."""
    folder, host = served
    publish(folder / "demo", ["1.0", "1.1", "1.2", "2.0rc1", "2.0", "1.3", "2.1"])
    return lambda name: Forge(folder.parent / name, plan={"package_index": f"http://{host}/"})


def test_a_package_gives_the_same_commits_anywhere_for_its_main_line_of_releases(index):
    source = open_source(index("one"), "pypi:Demo")
    assert list(source.tags) == ["1.0", "1.2", "2.0", "2.1"]
    assert source.tags == open_source(index("two"), "pypi:demo").tags
    assert list(source.store.files(source.head)) == ["demo.py"]
    assert source.store.text(source.tags["1.2"], "demo.py") == "1.2"


def test_only_the_range_of_releases_is_fetched(index):
    assert list(open_source(index("one"), "pypi:demo", from_ref="1.2", to_ref="v2.0").tags) == ["1.2", "2.0"]


def test_an_old_release_that_is_named_is_fetched_with_the_one_before_it(index, served):
    publish(served[0] / "long", [f"1.{minor}" for minor in range(43)])
    assert len(open_source(index("one"), "pypi:long").tags) == 40
    assert next(iter(open_source(index("two"), "pypi:long", commits=["1.2"]).tags)) == "1.1"


def test_an_unknown_package_or_release_and_a_changed_archive_are_refused(index, served):
    with pytest.raises(InputError, match="no package 'other'"):
        open_source(index("one"), "pypi:other")
    with pytest.raises(InputError, match=r"no source release named '1\.9'"):
        open_source(index("one"), "pypi:demo", from_ref="1.9")
    (served[0] / "demo" / "demo-2.1.tar.gz").write_bytes(b"changed")
    with pytest.raises(InputError, match="digest"):
        open_source(index("one"), "pypi:demo")


@pytest.mark.parametrize(
    ("files", "licence"),
    [
        ({"pyproject.toml": '[project]\nlicense = "mit or apache-2.0"\n'}, "MIT OR Apache-2.0"),
        ({"package.json": '{\n  "license": "ISC"\n}'}, "ISC"),
        ({"setup.cfg": "license = BSD\n", "LICENSE.txt": "Redistribution and\nuse in source"}, "BSD-2-Clause"),
        ({"COPYING": "GNU LESSER GENERAL PUBLIC LICENSE\n Version 3, 29 June 2007"}, "LGPL-3.0-only"),
        ({"LICENSE": "All rights reserved."}, None),
        ({"Cargo.toml": 'license = "MIT/Apache-2.0"\n', "LICENSE-MIT": MIT}, "MIT OR Apache-2.0"),
        ({"pyproject.toml": 'license = "GPL-3.0-or-later"\n', "COPYING": GPL}, "GPL-3.0-or-later"),
        ({"package.json": '{\n  "license": "ISC"\n}', "COPYING": GPL}, "ISC AND GPL-3.0-only"),
        ({"Cargo.toml": 'license = "MIT OR ISC"\n', "COPYING": GPL}, "(MIT OR ISC) AND GPL-3.0-only"),
        ({"LICENSE": f"{MIT}\n\nBundled code is under the {APACHE}."}, "MIT"),
        ({"LICENSE": f"Under the GNU General Public License, as published.\n\nBundled code: {MIT}"}, None),
        ({"LICENSE": f"Change License: {APACHE}\n\nBusiness Source License 1.1"}, "BUSL-1.1"),
        ({"LICENSE": f'{APACHE}\n\n"Commons Clause" License Condition v1.0'}, "LicenseRef-Commons-Clause"),
    ],
)
def test_the_licence_is_detected(tmp_path, files, licence):
    store = Store(tmp_path / "store.git", create=True)
    assert detect_licence(store, tree(store, files)) == licence


def test_a_source_in_the_home_of_nobody_is_refused():
    with pytest.raises(InputError, match="There is no repository"):
        parse("~no-such-user/project")
