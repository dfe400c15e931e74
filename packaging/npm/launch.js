// Starts a native program from the package of this platform, which npm has chosen among the optional
// dependencies. Only a person's own commands come this way: Gatepost gives agents the native path.

"use strict";

const { spawn } = require("node:child_process");
const { accessSync, constants } = require("node:fs");
const { signals } = require("node:os").constants;
const { dirname, join } = require("node:path");
const { optionalDependencies, version } = require("./package.json");

const platform = `${process.platform}-${process.arch}`;
const name = `gatepost-${platform}`;
const reinstall = `npm install --global --include=optional gatepost@${version}`;

function fail(message, hint) {
  console.error(`error: ${message}\n  hint: ${hint}`);
  process.exit(1);
}

function locate(program) {
  if (!(name in optionalDependencies)) {
    fail(`Gatepost has no npm package for ${platform}`, "build it from source with cargo install");
  }
  let manifest;
  try {
    manifest = require.resolve(`${name}/package.json`);
  } catch {
    const libc = process.platform === "linux" ? "; it needs glibc, so on musl build Gatepost with cargo install" : "";
    fail(`the optional dependency ${name}, which has the programs, is not installed`, reinstall + libc);
  }
  const found = require(manifest).version;
  if (found !== version) fail(`${name} has version ${found}, and gatepost has ${version}`, reinstall);
  const path = join(dirname(manifest), "bin", process.platform === "win32" ? `${program}.exe` : program);
  try {
    accessSync(path, constants.X_OK);
  } catch (cause) {
    fail(`cannot run ${path}: ${cause.code}`, reinstall);
  }
  return path;
}

// This is for Windows, and for a Node that cannot put another program in its own place.
function runAsChild(path, words) {
  const child = spawn(path, words, { stdio: "inherit" });
  // A terminal sends these to the child too.
  for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {});
  for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", (cause) => fail(`cannot run ${path}: ${cause.code}`, reinstall));
  child.on("exit", (code, signal) => process.exit(code ?? 128 + signals[signal]));
}

module.exports = (program) => {
  const path = locate(program);
  const words = process.argv.slice(2);
  if (process.execve && process.platform !== "win32") process.execve(path, [path, ...words], process.env);
  else runAsChild(path, words);
};
