import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { providersAt, startHoldfast, startUpstream } from "../support/servers.js";
import { askCodex } from "./codex.js";

const DEFAULT_MODEL = "gpt-6.3-astra";

/** The model's name decides the shape of Codex's requests. Only a tool that really ran can give 42. */
const shapes = [
  {
    title: "functions in `tools`",
    model: "coder",
    call: ["exec_command", { cmd: "echo sum=$((40 + 2))", login: false }],
  },
  {
    title: "a custom tool in a namespace in `additional_tools`",
    call: ["functions__exec", { input: 'text("sum=" + (40 + 2));\n' }],
  },
];

for (const { title, model, call: [tool, input] } of shapes) {
  describe(`Codex with ${title}`, () => {
    for (const upstream of ["chat", "messages", "gemini"]) {
      it(`finishes a tool round trip, reasoning state included, on a ${upstream} upstream`, async (test) => {
        const scripted = await startUpstream("--tool", tool, "--arguments", JSON.stringify(input));
        test.after(scripted.stop);
        const routes = { [model ?? DEFAULT_MODEL]: { links: [`${upstream}/strict-reasoning`] } };
        const holdfast = await startHoldfast(providersAt(scripted), routes);
        test.after(holdfast.stop);
        assert.match(await askCodex(holdfast, "What is 40 + 2?", model), /^The tool said: .*sum=42/s);
      });
    }
  });
}
