"""Releases of made-up Go modules, served on loopback as a module proxy."""

import base64
import hashlib
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

CALC, WORDS = "example.com/calc", "example.com/words"


def go_mod(module, *pins):
    return f"module {module}\n\ngo 1.21\n" + "".join(f"\nrequire {pin.replace('@', ' ')}\n" for pin in pins)


_LATER = {"calc.go": 'package calc\nfunc Add(a, b int) int { return len("LATER_RELEASE") }\n'}
RELEASES = {
    f"{WORDS}@v1.0.0": {"go.mod": go_mod(WORDS), "w.go": 'package words\nfunc Seven() string { return "7" }\n'},
    f"{WORDS}@v1.1.0": {
        "go.mod": go_mod(WORDS, f"{CALC}@v1.9.0"),
        "w.go": f'package words\nimport "{CALC}"\nfunc Sum() int {{ return calc.Add(1, 2) }}\n',
    },
    f"{CALC}@v1.9.0": {"go.mod": go_mod(CALC), **_LATER},
    f"{CALC}/v2@v2.0.0": {"go.mod": go_mod(f"{CALC}/v2"), **_LATER},
}


def _hash(files):
    lines = "".join(f"{hashlib.sha256(text.encode()).hexdigest()}  {name}\n" for name, text in sorted(files.items()))
    return "h1:" + base64.b64encode(hashlib.sha256(lines.encode()).digest()).decode()


def _archived(pin):
    return {f"{pin}/{name}": text for name, text in RELEASES[pin].items()}


def requiring(*pins, module=CALC):
    """The go.mod and go.sum of a module that requires these releases."""
    sums = "".join(
        f"{pin.replace('@', ' ')}{part} {_hash(files)}\n"
        for pin, release in RELEASES.items()
        for part, files in (("", _archived(pin)), ("/go.mod", {"go.mod": release["go.mod"]}))
    )
    return {"go.mod": go_mod(module, *pins), "go.sum": sums}


def publish(folder):
    for pin, release in RELEASES.items():
        module, version = pin.split("@")
        place = folder / module / "@v"
        place.mkdir(parents=True, exist_ok=True)
        (place / f"{version}.mod").write_text(release["go.mod"])
        (place / f"{version}.info").write_text(f'{{"Version": "{version}"}}')
        with (place / "list").open("a") as listed, zipfile.ZipFile(place / f"{version}.zip", "w") as archive:
            print(version, file=listed)
            for name, text in _archived(pin).items():
                archive.writestr(name, text)


@contextmanager
def served(folder):
    """The proxy's address."""
    publish(folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
