"""Keeps the head and the tail of a command's output as it streams."""


class Output:
    def __init__(self, limit: int) -> None:
        self._head_limit, self._tail_limit = limit // 2, limit - limit // 2
        self._head = self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = self._head_limit - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-self._tail_limit :]

    def text(self) -> str:
        """Valid text with no NUL, which some endpoints and databases refuse. A cut splits no character."""
        head, tail = self._head, self._tail
        if self._size > len(head) + len(tail):
            head, tail = head[: len(head) - _unfinished(head)], tail[_continuing(tail) :]
            head += f"\n[... {self._size - len(head) - len(tail):,} bytes left out ...]\n".encode()
        return (head + tail).decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")


def _continuing(data: bytes) -> int:
    """How many bytes at the start belong to an earlier UTF-8 character."""
    return min(3, len(data) - len(data.lstrip(bytes(range(0x80, 0xC0)))))


def _unfinished(data: bytes) -> int:
    """How many bytes at the end begin a UTF-8 character that is not whole."""
    have = _continuing(data[::-1]) + 1
    lead = data[-have] if have <= len(data) else 0
    return have if have < (4 if lead >= 0xF0 else 3 if lead >= 0xE0 else 2 if lead >= 0xC0 else 0) else 0
