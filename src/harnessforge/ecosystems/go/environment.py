"""Downloads a project's modules, and compiles them and the standard library once into a read-only seed.

A sandbox's build cache starts as links to the seed. What it compiles of the project goes when the sandbox does.
"""

import re
import shlex
import shutil
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from harnessforge.ecosystems import recipes
from harnessforge.ecosystems.compiled.versions import choose, for_project, numbers, written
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
    others = [*Path("/usr/local").glob("go/bin/go"), *Path("/usr/lib").glob("go-*/bin/go")]
    programs = [*filter(None, [shutil.which("go")]), *map(str, [*others, *Path.home().glob("sdk/go*/bin/go")])]
    advice = "Install it from https://go.dev/dl, and put `go` on the path."
    return choose(map(_examine, programs), wanted, _OLDEST, "Go", advice)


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
    version = given.toolchain or for_project(toolchain, modules.least_version(files))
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
        Step(f"rm -rf {' '.join(copies)}"),
        Step(_SEED),
        recipes.program(f"{ENV}/bin/go", _GO),
    ]
    layers = [
        Layer(STANDARD, "Go's standard library", [Step(_STANDARD)]),
        Layer(
            ENV, f"an environment: Go {wanted} and {len(environment.packages)} modules", steps, environment.manifests
        ),
    ]
    return Recipe(
        language="go",
        layers=layers,
        variables=recipes.variables_of(environment, _VARIABLES),
        image=f"golang:{written(wanted) or 1}",
        toolchain=partial(toolchain, wanted),
        image_setup=f'ln -s "$(go env GOROOT)" {GO}',
        passed=("GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GONOPROXY", "GOINSECURE"),
        hidden=("/usr/share/gocode",),
        launch_check=recipes.refuse_copies(copies),
    )


def _copies(project: Project) -> list[str]:
    """Shell patterns for the downloaded code of the project's own modules. Their go.mod files are needed, and stay."""
    escaped = (re.sub("[A-Z]", lambda letter: f"!{letter[0].lower()}", module) for module in project.modules)
    names = [name for module in escaped for name in (shlex.quote(module), _later_majors(module))]
    return [f"{ENV}/modules/{place}" for name in names for place in (f"{name}@*", f"cache/download/{name}/@v/*.zip")]


def _later_majors(module: str) -> str:
    """To Go, `a/v3` and `a.v3` are other modules than `a/v2` and `a.v2`. An earlier one holds no later work."""
    found = re.fullmatch(r"(.*[/.]v)(\d+)", module)
    stem, major = (found[1], int(found[2])) if found else (f"{module}/v", 1)
    return f"{shlex.quote(stem)}{{{major + 1}..{major + 9}}}"
