// All that differs between the test runners.
//   bin:        its program, if that is not the one of its own name
//   reporter:   the file in which it takes our reporter
//   noTests:    the files for a run that only shows whether it starts
//   loadError:  finds in its output why a file did not load, if it has no event for that
//   skipsEmpty: it says nothing of a file that has no test
const path = require("path");

const absolute = (files) => files.map((file) => path.resolve(file));
const when = (condition, ...words) => (condition ? words : []);

// What vitest has taken over from jest. `since` is the first version that can set a test's time limit.
const jestLike = (suite, { pattern, seconds }, since) => [
  ...suite.options,
  ...when(suite.major >= since, `--testTimeout=${seconds * 1000}`, "--bail=0"),
  "--passWithNoTests",
  ...when(pattern, `--testNamePattern=${pattern}`),
];

module.exports = {
  vitest: {
    reporter: "reporter.mjs",
    noTests: [".no.test.js"],
    argumentsFor: (suite, run) => [
      "run",
      ...run.files.map((file) => path.relative(suite.folder, file).replace(/^-/, "./-")),
      ...jestLike(suite, run, 1),
      ...["--allowOnly", `--reporter=${run.reporter}`],
      ...when(suite.major >= 1, "--coverage.enabled=false", "--typecheck.enabled=false"),
    ],
  },
  jest: {
    reporter: "reporter.cjs",
    noTests: [".no.test.js"],
    argumentsFor: (suite, run) => [
      ...jestLike(suite, run, 25),
      ...["--ci", "--coverage=false", "--watchman=false", `--reporters=${run.reporter}`],
      ...["--runTestsByPath", ...absolute(run.files)],
    ],
  },
  mocha: {
    // Its usual program may start a second process, which would not get the reporter's channel.
    bin: "_mocha",
    reporter: "mocha.js",
    noTests: [],
    loadError: /\b\w*Error(?: \[\w+\])?: .*/,
    skipsEmpty: true,
    // The reporter is required first, so that it has the key before any set-up file runs. Mocha refuses to run with no
    // file, so the reporter is named as one too.
    argumentsFor: (suite, { files, reporter, pattern, seconds }) => [
      ...["--require", reporter, ...suite.options, "--reporter", reporter, "--timeout", `${seconds * 1000}`],
      ...when(suite.major >= 8, "--no-parallel"),
      ...when(pattern, "--grep", pattern),
      ...[reporter, ...absolute(files)],
    ],
  },
};
