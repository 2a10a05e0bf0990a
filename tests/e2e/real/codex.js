import { execFile } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { promisify } from "node:util";

import { scratch } from "../support/servers.js";
import { needs, pathOf } from "./cache.js";

const run = promisify(execFile);

/** Codex then talks to `server` and to nothing else. */
const configFor = (server) => `
model_provider = "holdfast"
check_for_update_on_startup = false

[model_providers.holdfast]
name = "Holdfast"
base_url = "${server.url}"
env_key = "HOLDFAST_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[feedback]
enabled = false

[otel]
exporter = "none"
trace_exporter = "none"
metrics_exporter = "none"

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
unbounded_connection_retries = false
`;

/** Runs one task in a read-only sandbox and an empty home, and returns the final message. Without `model`, Codex picks. */
export async function askCodex(server, prompt, model) {
  const home = mkdtempSync(join(scratch, "codex-"));
  writeFileSync(join(home, "config.toml"), configFor(server));
  const options = ["--skip-git-repo-check", "--ephemeral", "--sandbox", "read-only", ...(model ? ["--model", model] : [])];
  const running = run(process.execPath, [pathOf(needs.codex), "exec", ...options, prompt], {
    cwd: home,
    env: { HOME: home, CODEX_HOME: home, PATH: "/usr/bin:/bin", HOLDFAST_KEY: "unused" },
    timeout: 60_000,
  });
  running.child.stdin.end();
  return (await running).stdout.trim();
}
