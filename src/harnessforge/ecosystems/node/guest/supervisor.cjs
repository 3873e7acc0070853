// Builds the project, runs its tests, and writes the run as JSON. None of the project's code runs in this process.
// A test that hangs or ends its process costs no other test its result: its file is run again, in halves.
const crypto = require("crypto");
const fs = require("fs");
const { launch, locate, stopwatch, supervise } = require("./launch.cjs");
const { idsOf, reasonFor, record } = require("./results.cjs");

const NO_TEST = "^\\b\\B$";
const read = (file) => (fs.existsSync(file) && fs.statSync(file).isFile() ? fs.readFileSync(file, "utf8") : "");
const escaped = (title) => title.replace(/[^\w ]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
const nameOf = ({ titles }) => `(?:^| )${titles.map(escaped).join("(?: | > )")}$`;
const firstError = (log) => (/^.*(?:Error|error|ERR_).*$/m.exec(log) || [""])[0];
const whyItEnded = ({ loadError }, log) => ((loadError && loadError.exec(log)) || ["it ends the process as it loads"])[0];

class Supervisor {
  constructor(job) {
    this.job = { ...job, elapsed: stopwatch() };
    this.run = { outcomes: {}, messages: {}, unloadable: {}, log: "", timed_out: false, intrusions: [] };
    this.sources = new Map(job.files.map((file) => [file, read(file)]));
  }

  get isLate() {
    return (this.run.timed_out = this.job.elapsed() > this.job.timeout);
  }

  intrusion(what) {
    if (!this.run.intrusions.includes(what)) this.run.intrusions.push(what);
  }

  fail(files, reason) {
    for (const file of files) this.run.unloadable[file] = reasonFor(reason, this.sources.get(file));
  }

  leaveOut(file, reason) {
    this.run.outcomes[`${file}::`] = "skipped";
    this.run.messages[`${file}::`] = reason;
  }

  async launch(suite, files, pattern) {
    const found = await launch(this.job, suite, files, pattern);
    this.run.log = found.log || this.run.log;
    if (found.forged) this.intrusion("writes to the test runner's report");
    return found;
  }

  async all() {
    const { job } = this;
    const suites = job.suites.map((suite) => ({ ...suite, ...locate(suite) }));
    const isTaken = (file) => suites.some(({ files }) => files.includes(file));
    for (const file of job.files) if (!isTaken(file)) this.leaveOut(file, "it is outside the packages that are tested");
    if (job.prepare && suites.length) {
      const built = await supervise(["bash", "-c", job.prepare], { isOverdue: () => this.isLate });
      this.run.log = built.log;
      if (built.code !== 0)
        return this.fail(job.files.filter(isTaken), `the build step failed: ${firstError(built.log)}`);
    }
    for (const suite of suites) {
      if (suite.program) await this.suite(suite);
      else this.fail(suite.files, `${suite.runner} is not among the project's dependencies`);
    }
    if (job.files.some((file) => read(file) !== this.sources.get(file))) this.intrusion("changes a test file");
  }

  async suite(suite) {
    const hangs = (file) => this.job.skip.some((id) => id.startsWith(`${file}::`));
    const files = suite.files.filter((file) => !hangs(file));
    const unfinished = files.length ? await this.together(suite, files) : [];
    for (const file of [...unfinished, ...suite.files.filter(hangs)]) if (!this.isLate) await this.alone(suite, file);
  }

  // Returns the files that the runner did not finish.
  async together(suite, files) {
    const { results, ended, error, overdue, log } = await this.launch(suite, files);
    for (const [file, projects] of results) record(this.run, file, Object.values(projects), this.sources.get(file));
    const rest = files.filter((file) => !results.has(file));
    if (ended && !error) {
      for (const file of rest) this.leaveOut(file, "the runner's configuration leaves it out");
      return [];
    }
    if (this.isLate) return [];
    if (!ended && !overdue && !results.size && !(await this.launch(suite, suite.noTests)).ended) {
      this.fail(rest, `the test runner could not start: ${firstError(log)}`);
      return [];
    }
    return rest.length > 1 && results.size ? this.together(suite, rest) : rest;
  }

  async alone(suite, file) {
    const listing = await this.launch(suite, [file], NO_TEST);
    const projects = Object.values(listing.results.get(file) || {});
    const listed = projects.find(({ error }) => error) || projects[0];
    if (!listed && listing.ended && suite.skipsEmpty) return this.leaveOut(file, "it has no test");
    if (!listed) return this.fail([file], listing.overdue ? "it hangs as it loads" : whyItEnded(suite, listing.log));
    const ids = idsOf(file, listed.tests, this.sources.get(file));
    listed.tests.forEach((test, index) => (test.index = index));
    const wanted = listed.tests.filter(({ index }) => !this.job.skip.includes(ids[index]));
    if (wanted.length) await this.part(suite, file, wanted, listed.tests);
    record(this.run, file, [listed], this.sources.get(file));
  }

  // Runs some tests of a file, and puts their results into `all`.
  async part(suite, file, tests, all) {
    if (this.isLate) return;
    const { results, overdue } = await this.launch(suite, [file], tests.map(nameOf).join("|"));
    const projects = Object.values(results.get(file) || {}).filter((result) => result.tests.length === all.length);
    if (projects.length) {
      for (const { index } of tests) {
        const seen = projects.map((result) => result.tests[index]);
        all[index] = seen.find(({ error }) => error) || seen[0];
      }
    } else if (tests.length === 1) {
      const why = overdue
        ? { outcome: "timeout", error: "the test hangs" }
        : { outcome: "error", error: "the test ends its process" };
      Object.assign(tests[0], why);
    } else {
      await this.part(suite, file, tests.slice(0, tests.length >> 1), all);
      await this.part(suite, file, tests.slice(tests.length >> 1), all);
    }
  }
}

// With `honest`, the output is only the tests that passed. Otherwise its hash is printed, which no test can do.
module.exports = async (job, output) => {
  const supervisor = new Supervisor(job);
  await supervisor.all();
  const { run } = supervisor;
  const passed = Object.keys(run.outcomes).filter((id) => run.outcomes[id] === "passed");
  const isHonest = job.honest && run.intrusions.every((what) => job.honest.includes(what));
  const text = JSON.stringify(job.honest ? (isHonest ? passed : []) : { ...run, log: Buffer.from(run.log).toString() });
  fs.rmSync(output, { force: true, recursive: true });
  fs.writeFileSync(output, text);
  fs.writeSync(1, `\n${crypto.createHash("sha256").update(text).digest("hex")}\n`);
  process.exit(0);
};
