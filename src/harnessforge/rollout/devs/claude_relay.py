"""What Claude Code starts as its MCP server: a script that joins its standard streams to the episode's socket."""

import os
import signal
import socket
import sys
import threading
from contextlib import suppress


def main(address: str) -> None:
    claude = os.getppid()
    with suppress(OSError), socket.socket(socket.AF_UNIX) as link:
        link.connect(address)
        threading.Thread(target=_send, args=(link,), daemon=True).start()
        while data := link.recv(65536):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    # The run has ended or was killed. Left alone, Claude Code would go on calling the model.
    if os.getppid() == claude:
        os.kill(claude, signal.SIGKILL)


def _send(link: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, 65536):
            link.sendall(data)
        link.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main(sys.argv[1])
