"""Reads and removes what a sandbox wrote. No symlink is followed, even one that is swapped in meanwhile."""

import errno
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# What the system says when a name is gone, or has become another kind of thing.
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO, errno.EINVAL)


@contextmanager
def unless_gone() -> Iterator[None]:
    """Leaves the block if a background process took away what it works on."""
    try:
        yield
    except OSError as error:
        if error.errno not in _GONE:
            raise


@contextmanager
def opened(parent: int, name: str, *, folder: bool = False) -> Iterator[int]:
    """A descriptor for reading. A mode that forbids it is lifted for that long."""
    needed = stat.S_IRUSR | (stat.S_IXUSR if folder else 0)
    mode = os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode
    lifted = mode & needed != needed and os.geteuid() != 0
    if lifted:
        with suppress(NotImplementedError, ValueError):  # It has just become a symlink, which `open` refuses.
            os.chmod(name, stat.S_IMODE(mode) | needed, dir_fd=parent, follow_symlinks=False)
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | (os.O_DIRECTORY if folder else 0)
    descriptor = os.open(name, flags, dir_fd=parent)
    try:
        yield descriptor
    finally:
        if lifted:
            os.fchmod(descriptor, stat.S_IMODE(mode))
        os.close(descriptor)


@contextmanager
def folder_at(root: Path, path: str) -> Iterator[int]:
    """A descriptor of a folder below `root`."""
    with ExitStack() as stack:
        descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, descriptor)
        for name in path.split("/"):
            descriptor = stack.enter_context(opened(descriptor, name, folder=True))
        yield descriptor


def read_file(parent: int, name: str, limit: int) -> bytes | None:
    """A regular file's bytes, of which more than `limit` mean that it is larger. None for anything else."""
    with unless_gone(), opened(parent, name) as descriptor:
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            with open(descriptor, "rb", closefd=False) as file:
                return file.read(min(status.st_size, limit + 1))
    return None


def remove(path: str) -> None:
    """Removes anything, while nothing runs in the sandbox."""
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        Path(path).unlink()
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # These two cope with any mode and any depth.
        for command in (["chmod", "-R", "u+rwx", path], ["rm", "-rf", path]):
            subprocess.run(command, capture_output=True, check=False)
        if os.path.lexists(path):
            raise
