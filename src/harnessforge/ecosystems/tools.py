"""Builds environments for any language: each once in the user cache, and a stranger's code only in a sandbox."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from harnessforge.errors import BuildError, RefusedError
from harnessforge.settings.base import cache_dir

_LONGEST_SECONDS = 1800
_LOG_LENGTH = 3000
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_FROM_ETC = ("alternatives", "ld.so.cache", "resolv.conf", "hosts", "nsswitch.conf", "ssl/certs", "pki/tls/certs")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_LOGIN = re.compile(r"(?:^|://)[^\s/]+@")
_SHARE_LOGINS = "HARNESSFORGE_SHARE_LOGINS"


class Done(NamedTuple):
    ok: bool
    output: str
    errors: str

    @property
    def cut_off(self) -> bool:
        """Whether it failed for want of the network, which says nothing about the packages."""
        return not self.ok and ("error sending request" in self.errors or "Request failed after" in self.errors)

    @property
    def log(self) -> str:
        """What it said about its work, short enough for a message."""
        text, half = (self.errors or self.output).strip(), _LOG_LENGTH // 2
        return text if len(text) <= _LOG_LENGTH else f"{text[:half]}\n...\n{text[-half:]}"


def run(command: Sequence[str], folder: Path | None = None) -> Done:
    try:
        done = subprocess.run(
            command,
            cwd=folder or tempfile.gettempdir(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_LONGEST_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Done(False, "", f"It did not finish in {_LONGEST_SECONDS} seconds.")
    return Done(done.returncode == 0, done.stdout, done.stderr)


@cache
def can_confine() -> bool:
    return bool(shutil.which("bwrap")) and confined(["true"], {}, {}, network=False).ok


def guard_login(name: str, address: str) -> str:
    """`address`, if a stranger's code may see it. It is not stripped: a refused download looks like a lost package."""
    if _LOGIN.search(address) and os.environ.get(_SHARE_LOGINS) != "1":
        raise RefusedError(
            f"{name} holds a login, and this environment is built by the project's or a package's own code, which "
            f"could send it away. Use an address with no login, or set {_SHARE_LOGINS}=1 to allow it."
        )
    return address


def confined(
    command: Sequence[str],
    read_only: Mapping[str, Path],
    writable: Mapping[str, Path],
    *,
    network: bool = True,
    variables: Mapping[str, str] | None = None,
    passed: Sequence[str] = (),
) -> Done:
    """Runs a stranger's code, such as a build script, where it sees only the system and these folders.

    Its first writable folder is its working folder. With the network, it gets the user's certificates and proxies, and
    the variables named in `passed`. A `PATH` in `variables` goes in front of the system's.
    """
    names = [*_CERTIFICATES, *passed, *_PROXIES, *map(str.lower, _PROXIES)] if network else []
    values = {name: guard_login(name, os.environ[name]) for name in names if name in os.environ}
    shared = [*_SYSTEM, *(f"/etc/{name}" for name in _FROM_ETC), *filter(None, map(values.get, _CERTIFICATES))]
    values |= {"HOME": "/tmp", "LANG": "C.UTF-8", "NO_COLOR": "1", **(variables or {})}
    values["PATH"] = ":".join(filter(None, [values.get("PATH"), "/usr/local/bin:/usr/bin:/bin"]))
    options = ["--unshare-all", *["--share-net"] * network, "--die-with-parent", "--new-session", "--clearenv"]
    options += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for flag, places in (
        ("--setenv", values.items()),
        ("--ro-bind-try", ((path, path) for path in shared)),
        ("--ro-bind", ((source, inside) for inside, source in read_only.items())),
        ("--bind", ((source, inside) for inside, source in writable.items())),
    ):
        options += [str(word) for pair in places for word in (flag, *pair)]
    return run(["bwrap", *options, "--chdir", next(iter(writable), "/tmp"), *command])


def require_confinement(what: str) -> None:
    if not can_confine():
        raise BuildError(f"{what} must run in a sandbox, and bubblewrap does not work here. Install it, or use Docker.")


def built_once(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """A folder of the cache, which `build` fills. It appears whole or not at all, whoever else is building it."""
    folder = cache_dir() / kind / key
    if folder.is_dir():
        return folder
    partial = folder.with_name(f".{key}.part")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{key}.lock")):
        if not folder.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                build(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def cut_outward_links(folder: Path, keep: str = "\0") -> None:
    """What a stranger's build leaves behind must not lead the host's next steps out of the folder."""
    for path in list(folder.rglob("*")):
        if path.is_symlink() and not path.match(keep) and not path.resolve().is_relative_to(folder.resolve()):
            path.unlink()
