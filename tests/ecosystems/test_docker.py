"""The lines of a Dockerfile, carried out by a shell."""

import json
import subprocess

from harnessforge.ecosystems import docker


def test_many_files_and_long_ones_are_written_unchanged_in_a_few_steps(tmp_path):
    files = {f"crates/{number} $(x)/Cargo.toml": f'name = "{number}"\n' for number in range(130)}
    files |= {"empty": "", "lock": "中 \\ ' `x`\r\n" * 10_000, "line": "\x01" * 20_000}
    lines = docker.write_files({f"{tmp_path}/{path}": text for path, text in files.items()})
    assert len(lines) < 10
    for line in lines:
        assert len(line.encode()) < 65_535
        subprocess.run(json.loads(line.removeprefix("RUN ")), check=True)
    assert {path: (tmp_path / path).read_bytes().decode() for path in files} == files
