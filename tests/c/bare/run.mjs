// Usage: node run.mjs MODULE...
// Runs each test of each module in an instance of its own. A test that calls for a thread or an fd
// cannot run here, and is counted as left out. Any other import that a module lacks is an error.
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

const NO_SUCH_TEST = 2;
const ABSENT = ["needs_a_thread", "needs_an_fd", "pipe", "dup", "dup2", "wk_spawn_blocking"];

class LeftOut extends Error {}

const env = {};
for (const name of ABSENT) {
  env[name] = () => {
    throw new LeftOut(name);
  };
}

function run(module, index) {
  const wasi = new WASI({ version: "preview1", env: { TEST_INDEX: `${index}` }, returnOnExit: true });
  const imports = { env, wasi_snapshot_preview1: wasi.wasiImport };
  try {
    const code = wasi.start(new WebAssembly.Instance(module, imports));
    return code === NO_SUCH_TEST ? null : code ? "failed" : "passed";
  } catch (error) {
    if (error instanceof LeftOut) {
      return "left out";
    }
    if (error instanceof WebAssembly.LinkError) {
      throw error;
    }
    console.error(error);
    return "failed";
  }
}

const counts = { passed: 0, failed: 0, "left out": 0 };
for (const path of process.argv.slice(2)) {
  const module = new WebAssembly.Module(readFileSync(path));
  for (let index = 0, outcome; (outcome = run(module, index)); index++) {
    console.error(outcome);
    counts[outcome]++;
  }
}
console.error(counts);
process.exitCode = counts.failed > 0 || counts.passed === 0 ? 1 : 0;
