import assert from "node:assert/strict";
import { after, describe, it } from "node:test";

import OpenAI from "openai";

import { paths, said, strictObject, strictTool } from "./support/apis.js";
import { connect, startHoldfast, startUpstream } from "./support/servers.js";

const scripted = await startUpstream();
const provider = (kind, api) => ({ kind, api, base_url: scripted.url, api_key: "unused" });
const models = { text: { context_window: 1000 } };
const holdfast = await startHoldfast({
  chat: provider("openai", "chat"),
  responses: provider("openai", "responses"),
  local_chat: { ...provider("generic", "chat"), models },
  local_responses: { ...provider("generic", "responses"), models },
});
after(() => Promise.all([holdfast.stop(), scripted.stop()]));

const direct = connect(scripted);
const { client, lastBody } = connect(holdfast);
const history = said("Will it rain in Oslo?");
const longHistory = said("The quick brown fox jumps over the lazy dog. ".repeat(500));
const tools = [
  strictTool("get_weather", { city: { type: "string", enum: ["Oslo"] }, days: { type: "integer" } }),
  strictTool("send_email", { to: { type: "string", format: "email" } }),
];
const schema = strictObject({ summary: { type: "string" }, urgency: { type: "string", enum: ["low", "high"] } });

const address = /billing/;
const secondCallId = /(call_\w{24}).*(?!\1)call_\w{24}/s;
const normalEnding = /"stop"|"completed_at": ?\d/;
const closingBrace = /\\"\}/;

/** Each with the part of the model's answer that must not reach the client. */
const violations = [
  ["a call outside allowed_tools", "forbidden-call", { tools, choice: { only: "get_weather" } }, "tool_not_allowed", address],
  ["such a call after text", "late-forbidden-call", { tools, choice: { only: "get_weather" } }, "tool_not_allowed", address],
  ["a call that is not the forced one", "forbidden-call", { tools, choice: { force: "get_weather" } }, "tool_not_allowed", address],
  ["a call under none", "forbidden-call", { tools: [tools[1]], choice: "none" }, "tool_not_allowed", address],
  ["a call to an undeclared tool", "undeclared-call", { tools }, "tool_not_allowed", /delete_database/],
  ["a second call", "two-calls", { tools, parallel_tool_calls: false }, "tool_not_allowed", secondCallId],
  ["no call when one is required", "no-call", { tools, choice: "required" }, "tool_call_required", normalEnding],
  ["output that breaks the schema", "invalid-output", { schema }, "schema_violation", closingBrace],
  ["arguments that break a strict tool", "invalid-arguments", { tools }, "schema_violation", closingBrace],
];

for (const { api, upstream, stream, title } of paths) {
  const ask = (scenario, question, link = upstream) =>
    api.ask(client, { model: `${link}/${scenario}`, history, ...question }, stream);

  /** Once a stream has begun, its error has no status. */
  const failsWith = (code, status) => (error) => {
    assert.ok(error instanceof OpenAI.APIError, error);
    assert.equal(error.code, code, error.message);
    if (!stream || error.status !== undefined) assert.equal(error.status, status);
    return true;
  };

  describe(title, () => {
    for (const [scenario, count] of [["tool-loop", 1], ["parallel-calls", 2], ["reasoning", 1]]) {
      it(`completes a tool loop: ${scenario}`, async () => {
        const first = await ask(scenario, { tools });
        assert.equal(first.ending, api.endings.calls);
        assert.equal(new Set(first.calls.map((call) => call.id)).size, count);
        for (const call of first.calls) {
          assert.deepEqual([call.name, JSON.parse(call.arguments)], ["get_weather", { city: "Oslo", days: 3 }]);
        }
        const results = first.calls.map((call) => api.result(call, 'Rain, "7 °C" ☔\n'));
        const second = await ask(scenario, { tools, history: [...history, ...first.items, ...results] });
        assert.equal(second.text, 'The tool said: Rain, "7 °C" ☔\n');
        assert.equal(second.ending, api.endings.stop);
      });
    }

    it("delivers JSON that fits the schema, with usage and a receipt", async () => {
      const { text, usage } = await ask("answer", { schema });
      assert.equal(JSON.parse(text).urgency, "low");
      assert.equal(usage.output, 24);
      assert.match(await lastBody(), /"holdfast": ?\{.*"valid":true/s);
    });

    it("delivers a refusal", async () => {
      const { refusal, ending } = await ask("refusal", { schema });
      assert.deepEqual([refusal, ending], ["I'm sorry, I can't help with that.", api.endings.stop]);
    });

    it("delivers a cut answer as one", async () => {
      const { text, ending } = await ask("length");
      assert.notEqual(text, "");
      assert.equal(ending, api.endings.length);
    });

    it("supplies a missing finish reason and missing usage", async () => {
      assert.equal((await ask("no-finish-reason")).ending, api.endings.stop);
      const { usage } = await ask("no-usage");
      assert.ok(usage.input > 0 && usage.output > 0, JSON.stringify(usage));
    });

    for (const [what, scenario, question, code, withheld] of violations) {
      it(`raises ${code} on ${what}`, async () => {
        await api.ask(direct.client, { model: scenario, history, ...question }, stream);
        assert.match(await direct.lastBody(), withheld);

        await assert.rejects(ask(scenario, question), (error) => {
          if (error.status) assert.equal(error.headers.get("x-should-retry"), "false");
          return failsWith(code, api.violationStatus)(error);
        });
        assert.doesNotMatch(await lastBody(), withheld);
      });
    }

    it("raises input_truncated when the server read only part of the input", async () => {
      const question = { history: longHistory };
      await ask("answer", question, `local_${upstream}`);
      await assert.rejects(ask("input-cut", question, `local_${upstream}`), failsWith("input_truncated", api.violationStatus));
    });

    it("refuses input that cannot fit", async () => {
      const asked = ask("text", { history: longHistory }, `local_${upstream}`);
      await assert.rejects(asked, { constructor: OpenAI.BadRequestError, code: "context_length_exceeded" });
    });

    it("passes on a rate limit with its Retry-After", async () => {
      await assert.rejects(ask("rate-limited"), (error) => {
        assert.ok(error instanceof OpenAI.RateLimitError, error);
        assert.equal(error.headers.get("retry-after"), "1");
        return true;
      });
    });

    for (const [scenario, code] of [
      ["stream-cut", "upstream_stream_cut"],
      ["error-in-200", "server_error"],
      ["server-error", "server_error"],
      ["html", "upstream_error"],
    ]) {
      it(`raises ${code} on ${scenario}`, () => assert.rejects(ask(scenario), failsWith(code, 502)));
    }
  });
}
