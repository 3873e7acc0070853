// Starts a test runner once, and collects what the reporter sends until it ends or falls silent.
const { spawn } = require("child_process");
const crypto = require("crypto");
const fs = require("fs");
const os = require("os");
const path = require("path");
const RUNNERS = require("./runners.cjs");

const LOG_LENGTH = 4000;
const START_SECONDS = 20;

// Seconds as they would pass on an idle machine, so that load is not taken for a hang.
function stopwatch() {
  let [seconds, last] = [0, Date.now()];
  return () => {
    const load = Math.min(5, Math.max(1, os.loadavg()[0] / (os.cpus().length || 1)));
    seconds += (Date.now() - last) / 1000 / load;
    last = Date.now();
    return seconds;
  };
}

// `listen` gets each line of the channel, and returns true once there is nothing more to wait for.
function supervise(command, { cwd, env, key, listen, isOverdue }) {
  return new Promise((resolve) => {
    const stdio = ["ignore", "pipe", "pipe", key ? "pipe" : "ignore"];
    const child = spawn(command[0], command.slice(1), { cwd, env, stdio, detached: true });
    let [log, partial] = ["", ""];
    const finish = (how) => {
      clearInterval(timer);
      try {
        process.kill(-child.pid, "SIGKILL");
      } catch {}
      child.stdio.forEach((stream) => stream && stream.destroy());
      resolve({ log, ...how });
    };
    const timer = setInterval(() => isOverdue() && finish({ overdue: true }), 250);
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (text) => (log = (log + text).slice(-LOG_LENGTH)));
    child.on("error", (error) => finish({ log: String(error), code: 127 }));
    // A process that a test left behind may keep the pipes open.
    child.on("exit", (code) => setTimeout(finish, 2000, { code }).unref());
    child.on("close", (code) => finish({ code }));
    if (!key) return;
    child.stdio[3]
      .on("error", () => {})
      .setEncoding("utf8")
      .write(key);
    child.stdio[3].on("data", (text) => {
      const lines = (partial + text).split("\n");
      partial = lines.pop();
      if (lines.filter(Boolean).map(listen).includes(true)) finish({ code: 0 });
    });
  });
}

// The runner's entry in the table, with its program as the package's own scripts would find it.
function locate({ folder, runner }) {
  const manifest = findUp(path.resolve(folder), `node_modules/${runner}/package.json`);
  if (!manifest) return undefined;
  const { bin, version } = JSON.parse(fs.readFileSync(manifest, "utf8"));
  const kind = RUNNERS[runner];
  const program = path.join(path.dirname(fs.realpathSync(manifest)), bin[kind.bin] || bin[runner] || bin);
  return { ...kind, program, major: parseInt(version, 10) };
}

function findUp(folder, name) {
  if (fs.existsSync(path.join(folder, name))) return path.join(folder, name);
  return folder === "/" ? undefined : findUp(path.dirname(folder), name);
}

// The reporter is written anew each time, since the last run's tests could have changed it.
function writeReporter(name, { reporter, mocha }) {
  const folder = path.join(fs.mkdtempSync(path.join(os.tmpdir(), "run-")), "node_modules");
  fs.mkdirSync(folder);
  fs.writeFileSync(path.join(folder, "reporter.cjs"), reporter);
  fs.writeFileSync(path.join(folder, "mocha.js"), mocha);
  fs.writeFileSync(
    path.join(folder, "reporter.mjs"),
    'import Reporter from "./reporter.cjs";\nexport default Reporter;',
  );
  return path.join(folder, name);
}

// Gives `results` (for each file, those of each project), `ended`, `error`, `overdue`, `forged` and `log`.
async function launch(job, suite, files, pattern) {
  const key = crypto.randomBytes(16).toString("hex");
  const found = { results: new Map(), ended: false, error: "", forged: false };
  let heard = job.elapsed() + Math.min(START_SECONDS, 3 * job.test_timeout);
  const listen = (line) => {
    if (!line.startsWith(`${key} `)) return void (found.forged = true);
    const message = JSON.parse(line.slice(key.length + 1));
    const file = message.file && path.relative(".", message.file);
    heard = job.elapsed();
    if (files.includes(file)) found.results.set(file, { ...found.results.get(file), [message.project]: message });
    if (message.end) Object.assign(found, { ended: true, error: message.error });
    return found.ended;
  };
  const reporter = writeReporter(suite.reporter, job);
  const programs = [suite.folder, "."].map((folder) => path.resolve(folder, "node_modules/.bin"));
  const how = await supervise(
    [process.execPath, suite.program, ...suite.argumentsFor(suite, { files, reporter, pattern, seconds: job.test_timeout })],
    {
      cwd: suite.folder,
      env: { ...process.env, CI: "true", PATH: [...programs, process.env.PATH].join(":"), ...suite.variables },
      key,
      listen,
      isOverdue: () => job.elapsed() > Math.min(job.timeout, heard + job.test_timeout * 1.25 + 2),
    },
  );
  return { ...found, ...how };
}

module.exports = { launch, locate, stopwatch, supervise };
