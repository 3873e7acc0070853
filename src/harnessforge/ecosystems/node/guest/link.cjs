// Gives each package of the workspace a `node_modules` of links into the read-only environment.
// The folders themselves are real, since tools keep their caches there.
const fs = require("fs");
const path = require("path");

const { folders, packages, entries } = require("./layout.json");
const { NODE_WORKSPACE: workspace, NODE_DEPENDENCIES: environment, NODE_TOOLS: tools } = process.env;

const list = (folder) => (fs.existsSync(folder) ? fs.readdirSync(folder).filter((name) => name[0] !== ".") : []);

function write(file, text, mode) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text, { mode });
}

function link(source, place) {
  const written = fs.lstatSync(source).isSymbolicLink() ? fs.readlinkSync(source) : "";
  const target = written.startsWith("/") ? written.replace("/workspace", workspace) : source;
  fs.mkdirSync(path.dirname(place), { recursive: true });
  try {
    fs.symlinkSync(target, place);
  } catch (error) {
    if (error.code !== "EEXIST") throw error;
  }
}

function programs(folder) {
  try {
    const { name, bin } = JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8"));
    return Object.entries(typeof bin === "string" ? { [name]: bin } : bin || {});
  } catch {
    return [];
  }
}

function addPrograms(modules, name) {
  for (const [program, file] of programs(path.join(modules, name))) {
    const quoted = `'${path.join(modules, name, file).replace(/'/g, "'\\''")}'`;
    const script = `#!/bin/sh\nif [ -x ${quoted} ]; then exec ${quoted} "$@"; fi\nexec node ${quoted} "$@"\n`;
    write(path.join(modules, ".bin", path.basename(program)), script, 0o755);
  }
}

// A dependency, such as the test runner, imports this package of the project. It gets the workspace's own source.
function buildStandIn(name) {
  const folder = path.join(workspace, packages[name], "node_modules/.built", name);
  const exports = { ".": { require: "./index.cjs", default: "./index.mjs" }, "./package.json": "./package.json" };
  write(path.join(folder, "package.json"), JSON.stringify({ name, main: "index.cjs", exports }));
  const esbuild = require(path.join(tools, "node_modules/esbuild"));
  const options = { entryPoints: [path.join(workspace, entries[name])], bundle: true, packages: "external" };
  for (const [format, file] of Object.entries({ esm: "index.mjs", cjs: "index.cjs" })) {
    esbuild.buildSync({ ...options, platform: "node", format, outfile: path.join(folder, file), logLevel: "error" });
  }
}

const present = folders.filter((folder) => fs.existsSync(path.join(workspace, folder, "package.json")));
for (const folder of present) {
  const [source, modules] = [environment, workspace].map((root) => path.join(root, folder, "node_modules"));
  const scoped = (name) => list(path.join(source, name)).map((inner) => `${name}/${inner}`);
  for (const name of list(source).flatMap((name) => (name[0] === "@" ? scoped(name) : [name]))) {
    link(path.join(source, name), path.join(modules, name));
    addPrograms(modules, name);
  }
}
try {
  process.env.ESBUILD_WORKER_THREADS = "0";
  Object.keys(entries).forEach(buildStandIn);
  for (const folder of present) write(path.join(workspace, folder, "node_modules/.linked"), "");
} catch {
  // esbuild has said what is wrong with the source. The next command tries again.
}
