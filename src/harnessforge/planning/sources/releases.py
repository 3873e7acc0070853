"""History from a package index: one commit and one tag for each published source release.

A commit's id depends only on the releases up to it, so the same range gives the same ids on every machine.
"""

import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pygit2
import requests
from packaging.version import InvalidVersion, Version
from pypi_simple import (
    PYPI_SIMPLE_ENDPOINT,
    DigestMismatchError,
    DistributionPackage,
    NoSuchProjectError,
    PyPISimple,
    UnsupportedContentTypeError,
)

from harnessforge.errors import GitError, InputError
from harnessforge.jobs import side_by_side
from harnessforge.planning.sources.addresses import without_credentials
from harnessforge.planning.sources.refs import HEAD, Wanted, read_refs, replace_refs, unknown_ref
from harnessforge.records.files import write_bytes
from harnessforge.records.store import EMPTY_TREE, Store

DEFAULT_RELEASES = 40
MAX_UNPACKED_BYTES = 512 * 2**20
TIMEOUT = 60
FILE, EXECUTABLE = 0o100644, 0o100755


class Member(NamedTuple):
    path: str
    data: bytes
    executable: bool
    time: int = 0


def fetch_releases(store: Store, package: str, index: str | None, wanted: Wanted) -> None:
    """Makes the wanted releases the store's history. With no `first`, the newest forty, and as many more as named."""
    try:
        with PyPISimple(index or PYPI_SIMPLE_ENDPOINT) as client:
            releases = _main_line(client.get_project_page(package, timeout=TIMEOUT).packages, wanted)
            held = read_refs(store, "refs/releases")
            snapshots = side_by_side(
                lambda release: held.get(_ref(release)) or _download(client, store, release), releases, jobs=6
            )
    except NoSuchProjectError:
        raise InputError(f"The package index has no package {package!r}. Check its name.") from None
    except (requests.RequestException, DigestMismatchError, UnsupportedContentTypeError) as error:
        message = f"Cannot fetch {package} from the package index ({error}). Check the network and `package_index`."
        raise GitError(without_credentials(message)) from None
    refs: dict[str, str] = {}
    parents: list[str] = []
    for release, snapshot in zip(releases, snapshots, strict=True):
        time = store.repo.revparse_single(snapshot).peel(pygit2.Commit).commit_time
        parents = [store.commit(snapshot, f"{package} {release.version}", parents, time)]
        refs[f"refs/tags/{release.version}"] = refs[HEAD] = parents[0]
    replace_refs(store, refs)


def _main_line(files: list[DistributionPackage], wanted: Wanted) -> list[DistributionPackage]:
    """The releases in order, without withdrawn ones, previews, and backports made after a later version."""
    first, last, named = wanted
    found = {
        version: file
        for file in sorted(files, key=lambda file: file.filename.endswith(".tar.gz"))
        if file.package_type == "sdist" and (version := _version(file.version or ""))
    }
    for ref in (first, last):
        if ref and _version(ref) not in found:
            raise unknown_ref(ref, "source release", [str(version) for version in sorted(found)])
    low, high = _version(first or ""), _version(last or "")
    if low and high and low >= high:
        raise InputError(f"Release {first} does not come before {last}. Give the older one as --from.")
    line: list[DistributionPackage] = []
    for version in sorted(found, reverse=True):
        file = found[version]
        later = line[-1].upload_time if line else None
        aside = version.is_prerelease or file.is_yanked or bool(later and file.upload_time and file.upload_time > later)
        if version in (low, high) or not (aside or (low and version < low) or (high and version > high)):
            line.append(file)
    if not line:
        raise InputError("The package has no source release, only wheels or previews. Give its git repository.")
    versions = set(map(_version, named))
    # A named release needs the one before it too, as its start.
    depths = [place + 2 for place, file in enumerate(line) if _version(file.version or "") in versions]
    return line[::-1] if low else line[: max(DEFAULT_RELEASES, *depths, 0)][::-1]


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def _ref(release: DistributionPackage) -> str:
    return f"refs/releases/{release.project}/{_version(release.version or '')}"


def _download(client: PyPISimple, store: Store, release: DistributionPackage) -> str:
    """Stores a release as a commit with no parent."""
    files, newest = {}, 0
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "archive")
        client.download_package(release, archive, verify=bool(release.digests), timeout=TIMEOUT)
        try:
            for member in _members(archive, release.filename):
                if path := _project_path(member.path):
                    files[path] = store.blob(member.data, EXECUTABLE if member.executable else FILE)
                    newest = max(newest, member.time)
        except (tarfile.TarError, zipfile.BadZipFile, EOFError):
            raise InputError(f"{release.filename} is not a readable archive. Start after it, with --from.") from None
    time = int(release.upload_time.timestamp()) if release.upload_time else newest
    commit = store.commit(store.edit(EMPTY_TREE, files), release.filename, time=time)
    write_bytes(store.path / _ref(release), f"{commit}\n".encode())
    return commit


def _members(archive: Path, name: str) -> Iterator[Member]:
    """The regular files. Nothing is unpacked to disk, so no path or link in the archive is ever followed."""
    if name.endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            _check_size(name, sum(info.file_size for info in zipped.infolist()))
            for info in zipped.infolist():
                if not info.is_dir():
                    yield Member(info.filename, zipped.read(info), bool(info.external_attr >> 16 & 0o100))
        return
    with tarfile.open(archive) as tar:
        for entry in tar:
            _check_size(name, entry.offset_data + entry.size)
            if entry.isfile() and (content := tar.extractfile(entry)):
                yield Member(entry.name, content.read(), bool(entry.mode & 0o100), int(entry.mtime))


def _check_size(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES // 2**20} MiB. Give its git repository.")


def _project_path(member: str) -> str | None:
    """The path below the archive's top folder; None for what the build made, or what git cannot hold."""
    parts = [part for part in member.split("/") if part not in ("", ".")][1:]
    unwanted = any(part.lower() in ("..", ".git", "__pycache__") or part.endswith(".egg-info") for part in parts)
    return None if unwanted or parts == ["PKG-INFO"] else "/".join(parts)
