// Runs in a folder that a package manager has just filled. Afterwards it holds no copy of the project, no manifest and
// no lock file, and whatever led to one of the project's packages leads to the workspace.
const fs = require("fs");
const path = require("path");

const { packages, entries } = JSON.parse(process.argv[1]);
const isTools = process.argv[2] === "tools";
const root = process.cwd();
const BOOKKEEPING = /^(\.package-lock\.json|\.modules\.yaml|lock\.yaml|\.yarn-[\w.]+|\.pnpm-workspace-state.*|\.bin)$/;

function replace(place, target) {
  fs.rmSync(place, { recursive: true, force: true });
  fs.symlinkSync(path.join("/workspace", target), place);
}

function nameOf(folder) {
  try {
    return JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8")).name;
  } catch {
    return undefined;
  }
}

function settleLink(place) {
  const written = fs.readlinkSync(place);
  const target = path.resolve(path.dirname(place), written);
  // A folder of the project is named from the root of the file system, if the lock file had it copied.
  const inside = target.startsWith(root + "/") || target === root ? path.relative(root, target) : target;
  if (!inside.split("/").includes("node_modules") || path.isAbsolute(inside)) replace(place, inside);
}

function settleModules(folder) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const place = path.join(folder, entry.name);
    if (BOOKKEEPING.test(entry.name)) fs.rmSync(place, { recursive: true, force: true });
    else if (entry.isSymbolicLink()) settleLink(place);
    else if (!entry.isDirectory()) continue;
    else if (/^(@[^@]*|\.pnpm|node_modules)$/.test(entry.name)) settleModules(place);
    else settlePackage(place);
  }
}

function settlePackage(place) {
  // By its own name, since it may be installed under another.
  const name = nameOf(place);
  if (Object.keys(packages).includes(name)) {
    return replace(place, entries[name] ? path.join(packages[name], "node_modules/.built", name) : packages[name]);
  }
  for (const inner of ["node_modules", "dist/node_modules"]) {
    if (fs.existsSync(path.join(place, inner))) settleModules(path.join(place, inner));
  }
}

function settleProject(folder, manifests) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const place = path.join(folder, entry.name);
    if (entry.name === "node_modules") settleModules(place);
    else if (manifests.test(entry.name)) fs.rmSync(place, { recursive: true, force: true });
    else if (entry.isDirectory()) settleProject(place, manifests);
  }
}

if (isTools) settleModules(path.join(root, "node_modules"));
else settleProject(root, /^(package(-lock)?\.json|pnpm-.*\.yaml|yarn\.lock|\.npmrc|\.yarn(rc.*)?|patches)$/);
