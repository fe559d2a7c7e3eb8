#!/usr/bin/env node
// Runs this platform's build of the program that this file is named after. The
// npm tarball holds a copy as bin/PROGRAM.js for each program.
"use strict";

const { spawn } = require("node:child_process");
const os = require("node:os");
const path = require("node:path");

const name = path.basename(__filename, ".js");
const platform = `${process.platform}-${process.arch}`;
const windows = process.platform === "win32";
const program = path.join(__dirname, "..", platform, windows ? `${name}.exe` : name);

const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  // On Windows the console signals the child itself, and kill would stop it mid-write.
  process.on(signal, () => windows || child.kill(signal));
}

child.on("exit", (code, signal) => {
  process.exitCode = code ?? 128 + os.constants.signals[signal];
});

child.on("error", (error) => {
  const cause = error.code === "ENOENT" ? `this package has no build for ${platform}` : error.message;
  console.error(`${name}: error: ${cause}`);
  process.exitCode = 127;
});
