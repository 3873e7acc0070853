"""Pins a workspace's dependencies, and builds them once into a seed that every sandbox starts from.

The seed is compiled from the skeleton, so it holds nothing of the project. Each sandbox builds on a copy of its own.
"""

import os
import re
import shlex
import shutil
import tomllib
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from harnessforge.ecosystems import recipes
from harnessforge.ecosystems.compiled.versions import choose, for_project, numbers, written
from harnessforge.ecosystems.recipes import DOWNLOADS, ENV, Layer, Recipe, Step, Toolchain
from harnessforge.ecosystems.rust import manifests
from harnessforge.ecosystems.rust.manifests import LOCK, MANIFEST
from harnessforge.ecosystems.tools import built_once, run
from harnessforge.ecosystems.trees import Tree, table
from harnessforge.errors import BuildError
from harnessforge.records.files import digest
from harnessforge.sandbox.protocol import WORKSPACE
from harnessforge.settings.environment import EnvironmentSpec, Project

RUST = "/opt/rust"
_OLDEST, _BY_DATE = "1.73", "1.93"
_VARIABLES = {
    "PATH": f"{ENV}/bin:{RUST}/bin",
    "CARGO_HOME": "/home/dev/.cargo",
    "CARGO_TARGET_DIR": "/home/dev/target",
    "CARGO_SEED": ENV,
    "CARGO_PROFILE_DEV_DEBUG": "0",
    "CARGO_PROFILE_TEST_DEBUG": "0",
}
# Lints that are newer than a commit must not stop its build.
_CONFIG = '[net]\noffline = true\n[build]\nrustflags = ["--cap-lints", "warn"]\n'
# Not at launch: a command that times out takes the sandbox's home folder with it.
_CARGO = r"""#!/bin/bash
if [ ! -e "$CARGO_HOME/config.toml" ]; then
    mkdir -p "$CARGO_HOME" "$CARGO_TARGET_DIR"
    cp -R --preserve=timestamps "$CARGO_SEED/target/." "$CARGO_TARGET_DIR"
    sed "s|^directory = .*|directory = '$CARGO_SEED/vendor'|" "$CARGO_SEED/config.toml" > "$CARGO_HOME/config.toml"
fi
exec "$(rustc --print sysroot)/bin/cargo" "$@"
"""
_VENDOR = f"""mkdir -p {ENV}/vendor
CARGO_HOME={DOWNLOADS} {RUST}/bin/cargo vendor --versioned-dirs {ENV}/vendor > {ENV}/config.toml
printf %s {shlex.quote(_CONFIG)} >> {ENV}/config.toml"""
_EMPTY = r"""empty() {
    find "$1" -type f ! -name Cargo.toml ! -name .cargo-checksum.json -exec truncate -s 0 {} +
    script=$(sed -n 's/^build = "\(.*\)"/\1/p' "$1/Cargo.toml"); script=$1/${script:-build.rs}
    if [[ -f $script && $script != */../* ]]; then echo 'fn main() {}' > "$script"; fi
    sed -i -E 's/"files":\{[^}]*\}/"files":{}/' "$1/.cargo-checksum.json"
}
"""
# What was compiled from the skeleton goes, or Cargo could take it for the project's own build.
_SEED = rf"""export CARGO_HOME=/tmp/cargo CARGO_TARGET_DIR={ENV}/target
mkdir -p $CARGO_HOME {ENV}/target/debug; cp {ENV}/config.toml $CARGO_HOME
{RUST}/bin/cargo test --no-run --workspace || true
find . -name {MANIFEST} -exec {RUST}/bin/cargo test --no-run --manifest-path {{}} \;
cd {ENV}/target/debug
for record in deps/*.d build/*/*.d; do
    if [ -f "$record" ] && ! grep -q {ENV}/vendor "$record"; then
        hash=${{record##*-}}; rm -rf {{deps,build,.fingerprint}}/*-"${{hash%.d}}"*
    fi
done
rm -rf incremental *.* ../.rustc_info.json"""


@cache
def toolchain(wanted: str) -> Toolchain:
    homes = sorted(Path(os.environ.get("RUSTUP_HOME", Path.home() / ".rustup")).glob("toolchains/*/bin/rustc"))
    programs = [*filter(None, [shutil.which("rustc")]), *map(str, homes)]
    advice = (
        "Install rustup and a C linker (on Debian or Ubuntu: `sudo apt install rustup gcc`), then run "
        "`rustup toolchain install stable`."
    )
    return choose(map(_examine, programs), wanted, _OLDEST, "Rust", advice)


def _examine(rustc: str) -> Toolchain | None:
    root, version = Path(run([rustc, "--print", "sysroot"]).output.strip()), run([rustc, "--version"]).output
    if not (numbers(version) and (root / "bin" / "cargo").is_file()):
        return None
    folders = {f"{RUST}/{part}": root / part for part in ("bin", "lib")}
    return Toolchain(version.split()[1], folders)


def resolve(tree: Tree, as_of: datetime, given: EnvironmentSpec) -> EnvironmentSpec:
    found = manifests.manifests(tree).values()
    packages = [table(one, *keys) for one in found for keys in (("package",), ("workspace", "package"))]
    version = given.toolchain or for_project(toolchain, (str(one.get("rust-version", "")) for one in packages))
    spec = replace(given, toolchain=written(version) or version, as_of=given.as_of or as_of)
    files = manifests.skeleton(tree) | ({LOCK: tree.text(LOCK)} if tree.toml(LOCK) else {}) | given.manifests
    if LOCK not in files:
        files[LOCK] = _lock(spec, files, given.as_of or as_of)
    names = tuple(sorted(str(package["name"]) for package in packages if "name" in package))
    pins = manifests.needed_packages(tomllib.loads(files[LOCK]), manifests.for_benchmarks(tree))
    return replace(spec, manifests=files, packages=tuple(pins), project=given.project or Project(modules=names))


def _lock(spec: EnvironmentSpec, files: dict[str, str], date: datetime) -> str:
    """The versions of the quarter's first day, which neighbouring commits share. Later ones only if those fail."""
    recipe = runtime(spec)
    if numbers(recipe.toolchain().version) < numbers(_BY_DATE):
        raise BuildError(f"A project with no {LOCK} needs Rust {_BY_DATE} or newer. Run `rustup update`.")
    date = date.astimezone(UTC)
    dates = [datetime(date.year, date.month - (date.month - 1) % 3, 1, tzinfo=UTC), date, date + timedelta(days=30)]

    def build(day: datetime, folder: Path) -> None:
        recipes.write_files(folder, files)
        command = f"cargo generate-lockfile -Zunstable-options --publish-time {day:%Y-%m-%dT%H:%M:%SZ}"
        step = Step(f"CARGO_HOME={DOWNLOADS} RUSTC_BOOTSTRAP=1 {command}", network=True, downloads=True)
        recipe.run(step, recipe.toolchain().folders, {WORKSPACE: folder}, f"a {LOCK} for {day:%Y-%m-%d}")

    def locked(day: datetime) -> str:
        return (built_once("rust/locks", digest(files, day), partial(build, day)) / LOCK).read_text("utf-8")

    for day in dates[:-1]:
        try:
            return locked(day)
        except BuildError as error:
            if not re.search("failed to select a version|no matching package", str(error)):
                raise
    return locked(dates[-1])


def runtime(environment: EnvironmentSpec) -> Recipe:
    wanted, own = environment.toolchain or "", environment.project.modules if environment.project else ()
    if wanted and not numbers(wanted):
        raise BuildError(f"environment.toolchain cannot be {wanted!r}. Give a version of Rust, such as 1.85.")
    locked = tomllib.loads(environment.manifests.get(LOCK, "")).get("package", [])
    fetched = {
        f"{one['name']}@{one['version']}": f"{ENV}/vendor/" + shlex.quote(f"{one['name']}-{one['version']}")
        for one in locked
        if "source" in one
    }
    unused = [folder for pin, folder in fetched.items() if pin not in environment.packages]
    copies = [folder for pin, folder in fetched.items() if pin.partition("@")[0] in own]
    steps = [
        *recipes.setup_steps(environment),
        Step(_VENDOR, network=True, downloads=True),
        _emptied(unused),
        Step(_SEED),
        _emptied(copies),
        recipes.program(f"{ENV}/bin/cargo", _CARGO),
    ]
    what = f"an environment: Rust {wanted} and {len(environment.packages)} crates"
    return Recipe(
        language="rust",
        layers=[Layer(ENV, what, steps, environment.manifests)],
        variables=recipes.variables_of(environment, _VARIABLES),
        image=f"rust:{written(wanted) or 1}",
        toolchain=partial(toolchain, wanted),
        image_setup=f'ln -s "$(rustc --print sysroot)" {RUST}',
        passed=("CARGO_HTTP_CAINFO", "CARGO_HTTP_PROXY"),
        hidden=("/usr/share/cargo",),
        launch_check=recipes.refuse_copies(copies, '[ -s "$copy/src/lib.rs" ]'),
    )


def _emptied(folders: list[str]) -> Step:
    """Cargo still finds these crates, but they have no code."""
    return Step(f'{_EMPTY}for crate in {" ".join(folders)}; do [ ! -d "$crate" ] || empty "$crate"; done')
