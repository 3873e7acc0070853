"""Copies a git repository's branches and tags into a store. No remote, reflog or stash comes along."""

import os
import subprocess
import tempfile
from pathlib import Path

from harnessforge.errors import GitError
from harnessforge.planning.sources.addresses import without_credentials
from harnessforge.planning.sources.refs import HEAD, UPSTREAM, read_refs, replace_refs
from harnessforge.records.files import write_bytes
from harnessforge.records.store import Store


def fetch_url(store: Store, url: str) -> None:
    """Fetches with the user's own git configuration, which has their proxies and credential helpers."""
    quiet = ["-c", "core.logAllRefUpdates=false", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60"]
    options = ["--quiet", "--prune", "--no-write-fetch-head", "--no-auto-gc", "--update-head-ok", "--update-shallow"]
    refs = [f"+HEAD:{HEAD}", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    done = subprocess.run(
        ["git", "--git-dir", str(store.path), *quiet, "fetch", *options, "--", url, *refs],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=environment | {"GIT_TERMINAL_PROMPT": "0"},
        check=False,
    )
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().split("\n")[0].removeprefix("fatal: ")
        message = f"Cannot fetch {url} ({reason}). Check the address, the network and your access to it."
        raise GitError(without_credentials(message))
    store.git("symbolic-ref", "HEAD", HEAD)


def copy_local(store: Store, git_dir: Path) -> None:
    """Packs the objects directly: unlike a fetch, that also works for a partial clone, which lacks some files."""
    local = Store(git_dir)
    if local.repo.head_is_unborn:
        raise GitError(f"{git_dir} has no commit on its current branch. Check out the branch to plan from.")
    refs = read_refs(local, *UPSTREAM) | {HEAD: str(local.repo.head.target)}
    held = set(read_refs(store, *UPSTREAM, HEAD).values())
    if (git_dir / "shallow").exists() or (store.path / "shallow").exists():
        # The clone may have been deepened since, so what is held says nothing of what lies behind it.
        held = set()
    if wanted := set(refs.values()) - held:
        revisions = [*sorted(wanted), *(f"^{target}" for target in held if target in local.repo)]
        _copy_objects(local, store, revisions)
    if (git_dir / "shallow").exists():
        write_bytes(store.path / "shallow", (git_dir / "shallow").read_bytes())
    else:
        (store.path / "shallow").unlink(missing_ok=True)
    replace_refs(store, refs)


def _copy_objects(local: Store, store: Store, revisions: list[str]) -> None:
    command = ["pack-objects", "--revs", "--quiet", "--missing=allow-any", "--delta-base-offset", "--window=0"]
    with tempfile.TemporaryDirectory(dir=store.path / "objects", prefix="tmp_") as staging:
        # git stages a pack in its object folder, so the source is read as an alternate and is never written to.
        folder = Path(staging).absolute()
        (folder / "pack").mkdir()
        objects = local.git("rev-parse", "--path-format=absolute", "--git-path", "objects").rstrip(b"\n")
        write_bytes(folder / "info" / "alternates", objects + b"\n")
        done = subprocess.run(
            ["git", "--git-dir", str(local.path), *command, str(folder / "pack" / "pack")],
            input="\n".join([*revisions, ""]).encode(),
            capture_output=True,
            env={"PATH": os.environ.get("PATH", os.defpath), "GIT_OBJECT_DIRECTORY": str(folder)},
            check=False,
        )
        if done.returncode:
            raise GitError(f"Cannot read {local.path}: {done.stderr.decode(errors='replace').strip()}. Clone it again.")
        # A pack counts once its index is there, so the index goes last.
        for file in sorted((folder / "pack").iterdir(), key=lambda file: file.suffix == ".idx"):
            file.replace(store.path / "objects" / "pack" / file.name)
