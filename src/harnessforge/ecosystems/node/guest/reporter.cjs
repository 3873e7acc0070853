// A reporter for vitest and for jest. It sends each file's results to the supervisor as soon as it has them.
// It is loaded before any test, and takes a key from the supervisor that no test can then read.
const fs = require("fs");

const CHANNEL = 3;
const { writeSync } = fs;
const { stringify } = JSON;
const buffer = Buffer.alloc(32);
const key = buffer.toString("utf8", 0, fs.readSync(CHANNEL, buffer));

function send(message) {
  let rest = Buffer.from(`\n${key} ${stringify(message)}\n`);
  while (rest.length) rest = rest.subarray(writeSync(CHANNEL, rest));
}

function errorOf({ result }) {
  const error = result && (result.errors ? result.errors[0] : result.error);
  if (!error) return "";
  const cause = error.cause || (error.errors || [])[0] || {};
  return `${error.name || "Error"}: ${error.message || error.code || cause.message || ""}`;
}

// A suite with an error of its own failed in a hook, which costs its tests their pass.
function testsOf(task, titles, inherited) {
  const error = errorOf(task) || inherited;
  if (task.tasks) return task.tasks.flatMap((inner) => testsOf(inner, [...titles, inner.name], error));
  const state = task.result && task.result.state;
  if (state === "fail") return [{ titles, outcome: "failed", error }];
  if (inherited) return [{ titles, outcome: "error", error }];
  return [{ titles, outcome: state === "pass" && !task.fails ? "passed" : "skipped", error: "" }];
}

const isDone = (file) => file.result && ["pass", "fail", "skip"].includes(file.result.state);

module.exports = class Reporter {
  onInit(vitest) {
    this.vitest = vitest;
    this.sent = new Set();
  }

  sendFile(file) {
    const tests = testsOf(file, [], "");
    send({ file: file.filepath, project: file.projectName || "", tests, error: tests.length ? "" : errorOf(file) });
  }

  onTaskUpdate() {
    send({});
    for (const file of this.vitest.state.getFiles().filter((file) => isDone(file) && !this.sent.has(file.id))) {
      this.sent.add(file.id);
      this.sendFile(file);
    }
  }

  onTestRunEnd() {
    if (this.ended) return;
    this.ended = true;
    const files = this.vitest.state.getFiles();
    const isOver = (file) => isDone(file) || file.mode === "skip" || file.mode === "todo";
    files.filter(isOver).forEach((file) => this.sendFile(file));
    const [error] = this.vitest.state.getUnhandledErrors();
    send({ end: true, error: error ? errorOf({ result: { error } }) : "" });
  }

  onFinished() {
    this.onTestRunEnd();
  }

  onTestCaseResult() {
    // Vitest has a hook of this name too. Either way it is a sign of life.
    send({});
  }

  onTestResult(_, { testFilePath, testResults, testExecError, failureMessage }) {
    const tests = testResults.map(({ ancestorTitles, title, status, failureMessages, failing }) => ({
      titles: [...ancestorTitles, title],
      outcome: status === "failed" ? "failed" : status === "passed" && !failing ? "passed" : "skipped",
      error: (failureMessages || [])[0] || "",
    }));
    const error = tests.length ? "" : (testExecError && testExecError.message) || failureMessage || "";
    send({ file: testFilePath, project: _.context.config.id || "", tests, error });
  }

  onRunComplete() {
    send({ end: true, error: "" });
  }

  getLastError() {}
};
