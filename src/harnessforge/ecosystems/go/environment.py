"""Downloads a project's modules, and compiles them and the standard library once into a read-only seed.

A sandbox's build cache starts as links to the seed. What it compiles of the project goes when the sandbox does.
"""

import shlex
import shutil
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from harnessforge.ecosystems import recipes
from harnessforge.ecosystems.compiled.versions import numbers, written
from harnessforge.ecosystems.go import modules
from harnessforge.ecosystems.recipes import DOWNLOADS, ENV, Layer, Recipe, Step, Toolchain
from harnessforge.ecosystems.tools import run
from harnessforge.ecosystems.trees import Tree
from harnessforge.errors import BuildError
from harnessforge.settings.environment import EnvironmentSpec, Project

GO, STANDARD = "/opt/go", "/opt/standard"
_OLDEST = "1.21"
_IMPORTS = "imports.txt"
_VARIABLES = {
    "PATH": f"{ENV}/bin:{STANDARD}/bin:{GO}/bin",
    "GOROOT": GO,
    "GOMODCACHE": f"{ENV}/modules",
    "GO_SEEDS": f"{STANDARD}/cache {ENV}/cache",
    "GOTOOLCHAIN": "local",
    # Checks of `go vet` that are newer than a commit must not fail its tests.
    "GOFLAGS": "-buildvcs=false -vet=off",
}
# Not at launch: a command that times out takes the sandbox's home folder with it.
_GO = r"""#!/bin/bash
export GOCACHE=${GOCACHE:-$HOME/.cache/go-build} GOPROXY=off GOSUMDB=off
if [ ! -e "$GOCACHE/trim.txt" ]; then
    mkdir -p "$GOCACHE"
    for seed in $GO_SEEDS; do cp -Rsn "$seed/." "$GOCACHE" 2>/dev/null; done
    date +%s > "$GOCACHE/trim.txt"
fi
exec "$GOROOT/bin/go" "$@"
"""
_STANDARD = f"""export GOCACHE={STANDARD}/cache
{GO}/bin/go build std
{GO}/bin/go build -o {STANDARD}/bin/test2json cmd/test2json
rm -f $GOCACHE/trim.txt"""
# From a cache that all builds share, each environment takes only its own modules.
_DOWNLOAD = rf"""mkdir -p {ENV}/modules; export GOFLAGS=-modcacherw GOCACHE=/tmp/cache
for module in $(find "$PWD" -name go.mod); do
    cd "${{module%/*}}"
    GOMODCACHE={DOWNLOADS} {GO}/bin/go mod download
    GOPROXY=file://{DOWNLOADS}/cache/download GOSUMDB=off {GO}/bin/go mod download
done"""
_SEED = rf"""export GOCACHE={ENV}/cache GOPROXY=off; mkdir -p $GOCACHE; imports=$PWD/{_IMPORTS}
if [ -s "$imports" ]; then
    cp -Rs {STANDARD}/cache/. $GOCACHE
    for module in $(find "$PWD" -name go.mod); do
        cd "${{module%/*}}"
        xargs {GO}/bin/go list -e -export < "$imports" > /dev/null || true
    done
    find $GOCACHE -type l -delete; rm -f $GOCACHE/trim.txt
fi"""


@cache
def toolchain(wanted: str) -> Toolchain:
    """The oldest installed release that is at least `wanted`; with none wanted, the one on the path."""
    others = [*Path("/usr/local").glob("go/bin/go"), *Path("/usr/lib").glob("go-*/bin/go")]
    programs = [*filter(None, [shutil.which("go")]), *map(str, [*others, *Path.home().glob("sdk/go*/bin/go")])]
    found = [one for one in map(_examine, programs) if one]
    least = max(numbers(wanted), numbers(_OLDEST))
    fitting = [one for one in found if numbers(one.version) >= least]
    if not fitting:
        have = f" (this machine has {found[0].version})" if found else ""
        raise BuildError(
            f"This project needs Go {'.'.join(map(str, least))} or newer{have}. Install it from https://go.dev/dl, "
            "and put `go` on the path."
        )
    return min(fitting, key=lambda one: numbers(one.version)) if wanted else fitting[0]


def _examine(go: str) -> Toolchain | None:
    root, _, version = run(["env", "GOTOOLCHAIN=local", go, "env", "GOROOT", "GOVERSION"]).output.partition("\n")
    if not numbers(version):
        return None
    # A distribution's parts are links to other places, and so are mounted one by one.
    parts = [part for part in Path(root).iterdir() if part.exists()]
    linked = {f"{GO}/{part.name}": part.resolve() for part in parts} if any(map(Path.is_symlink, parts)) else {}
    return Toolchain(written(version), linked or {GO: Path(root)})


def resolve(tree: Tree, as_of: datetime, given: EnvironmentSpec) -> EnvironmentSpec:
    files = modules.manifests(tree) | given.manifests
    own = modules.module_paths(files)
    if not own:
        raise BuildError("This commit has no go.mod. Choose commits from after the project moved to Go modules.")
    least = max([_OLDEST, *modules.least_version(files)], key=numbers)
    usual = toolchain("").version
    version = given.toolchain or (usual if numbers(usual) >= numbers(least) else toolchain(least).version)
    pins = [] if tree.matching("vendor/modules.txt") else modules.requirements(files)
    # With nothing to download, all commits share one environment.
    files = {**files, _IMPORTS: "\n".join(modules.foreign_imports(tree, own))} if pins else given.manifests
    project = given.project or Project(modules=tuple(own))
    return replace(
        given, toolchain=version, as_of=given.as_of or as_of, packages=tuple(pins), manifests=files, project=project
    )


def runtime(environment: EnvironmentSpec) -> Recipe:
    wanted = environment.toolchain or ""
    if wanted and not numbers(wanted):
        raise BuildError(f"environment.toolchain cannot be {wanted!r}. Give a version of Go, such as 1.24.")
    copies = _copies(environment.project or Project())
    steps = [
        *recipes.setup_steps(environment),
        Step(_DOWNLOAD, network=True, downloads=True),
        Step(f"rm -rf {copies}"),
        Step(_SEED),
        recipes.program(f"{ENV}/bin/go", _GO),
    ]
    layers = [
        Layer(STANDARD, "Go's standard library", [Step(_STANDARD)]),
        Layer(
            ENV, f"an environment: Go {wanted} and {len(environment.packages)} modules", steps, environment.manifests
        ),
    ]
    complaint = 'echo "Another copy of the project can be read at $copy."; exit 1'
    return Recipe(
        language="go",
        layers=layers,
        variables=recipes.variables_of(environment, _VARIABLES),
        image=f"golang:{written(wanted) or 1}",
        toolchain=partial(toolchain, wanted),
        image_setup=f'ln -s "$(go env GOROOT)" {GO}',
        passed=("GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GONOPROXY", "GOINSECURE"),
        hidden=("/usr/share/gocode",),
        launch_check=f'for copy in {copies}; do if [ -e "$copy" ]; then {complaint}; fi; done',
    )


def _copies(project: Project) -> str:
    """Shell patterns for the downloaded code of the project's own modules. Their go.mod files are needed, and stay."""
    escaped = ("".join(f"!{c.lower()}" if c.isupper() else c for c in module) for module in project.modules)
    places = ("{0}/{1}@*", "{0}/cache/download/{1}/@v/*.zip")
    return " ".join(place.format(f"{ENV}/modules", shlex.quote(name)) for name in escaped for place in places)
