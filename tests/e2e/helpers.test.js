// The client's own conveniences, which are stricter about shapes and order than its plain calls.

import assert from "node:assert/strict";
import { after, describe, it } from "node:test";

import OpenAI from "openai";
import { LengthFinishReasonError } from "openai/error";
import { zodFunction, zodResponseFormat, zodResponsesFunction, zodTextFormat } from "openai/helpers/zod";
import { z } from "zod";

import { said } from "./support/apis.js";
import { connect, startHoldfast, startUpstream } from "./support/servers.js";

const scripted = await startUpstream();
const provider = (api) => ({ kind: "openai", api, base_url: scripted.url, api_key: "unused" });
const holdfast = await startHoldfast({ chat: provider("chat"), responses: provider("responses") });
after(() => Promise.all([holdfast.stop(), scripted.stop()]));

const { client } = connect(holdfast);
const messages = said("I was charged twice.");
const Ticket = z.object({ summary: z.string(), tags: z.array(z.string()), urgency: z.enum(["low", "high"]) });
const Order = z.object({ order: z.number().int().min(7) });

for (const upstream of ["chat", "responses"]) {
  describe(`chat helpers, ${upstream} upstream`, () => {
    const completions = client.chat.completions;
    const ticket = (scenario) => ({
      model: `${upstream}/${scenario}`,
      messages,
      response_format: zodResponseFormat(Ticket, "ticket"),
    });

    it("parse gives the object, and throws on a cut answer", async () => {
      assert.equal((await completions.parse(ticket("answer"))).choices[0].message.parsed.urgency, "low");
      await assert.rejects(completions.parse(ticket("length")), LengthFinishReasonError);
    });

    it("stream gives deltas that add up to the parsed answer", async () => {
      const deltas = [];
      const stream = completions.stream(ticket("answer")).on("content.delta", ({ delta }) => deltas.push(delta));
      const { message } = (await stream.finalChatCompletion()).choices[0];
      assert.ok(deltas.length > 1);
      assert.deepEqual(JSON.parse(deltas.join("")), message.parsed);
    });

    it("a plain stream never adds up to an invalid document", async () => {
      let text = "";
      await assert.rejects(async () => {
        for await (const chunk of await completions.create({ ...ticket("invalid-output"), stream: true })) {
          text += chunk.choices[0]?.delta.content ?? "";
        }
      }, { code: "schema_violation" });
      assert.throws(() => JSON.parse(text), SyntaxError);
    });

    for (const stream of [false, true]) {
      function runTools(scenario, runs, more) {
        const refund = zodFunction({ name: "refund", parameters: Order, function: (order) => `${runs.push(order)} done` });
        return completions.runTools({ model: `${upstream}/${scenario}`, messages, tools: [refund], stream, ...more });
      }

      it(`runTools runs a loop, stream: ${stream}`, async () => {
        const runs = [];
        assert.equal(await runTools("parallel-calls", runs).finalContent(), "The tool said: 2 done");
        assert.deepEqual(runs, [{ order: 7 }, { order: 7 }]);
      });

      it(`runTools never runs a forbidden call, stream: ${stream}`, async () => {
        const runs = [];
        const runner = runTools("forbidden-call", runs, { tool_choice: "none" });
        await assert.rejects(runner.finalContent(), { code: "tool_not_allowed" });
        assert.deepEqual(runs, []);
      });
    }
  });

  describe(`responses helpers, ${upstream} upstream`, () => {
    const request = (scenario, more) => ({ model: `${upstream}/${scenario}`, input: "Sort this.", ...more });
    const text = { format: zodTextFormat(Ticket, "ticket") };
    const tools = [zodResponsesFunction({ name: "refund", parameters: Order })];

    it("parse gives the object and the arguments", async () => {
      assert.equal((await client.responses.parse(request("answer", { text }))).output_parsed.urgency, "low");
      const { output } = await client.responses.parse(request("tool-loop", { tools }));
      assert.deepEqual(output.map((item) => item.parsed_arguments), [{ order: 7 }]);
    });

    it("stream keeps a snapshot that ends as the parsed answer", async () => {
      const snapshots = [];
      const stream = client.responses.stream(request("reasoning", { text }));
      stream.on("response.output_text.delta", ({ snapshot }) => snapshots.push(snapshot));
      const response = await stream.finalResponse();
      assert.ok(snapshots.length > 1);
      assert.deepEqual(JSON.parse(snapshots.at(-1)), response.output_parsed);
      assert.deepEqual(response.output.map((item) => item.type), ["reasoning", "message"]);
    });

    it("a plain stream is numbered and goes through a call's whole life cycle", async () => {
      const events = [];
      for await (const event of await client.responses.create(request("tool-loop", { tools, stream: true }))) {
        assert.equal(event.sequence_number, events.push(event.type) - 1);
      }
      assert.deepEqual(
        [...new Set(events)].map((type) => type.replace("response.", "")),
        [
          "created",
          "in_progress",
          "output_item.added",
          "function_call_arguments.delta",
          "function_call_arguments.done",
          "output_item.done",
          "completed",
        ],
      );
    });
  });
}

describe("other calls", () => {
  it("an unknown model is a NotFoundError", async () => {
    const asked = client.chat.completions.create({ model: "nowhere/nothing", messages });
    await assert.rejects(asked, { constructor: OpenAI.NotFoundError, code: "model_not_found" });
  });

  it("a reply names its request and its link", async () => {
    const { response, request_id } = await client.chat.completions.create({ model: "chat/text", messages }).withResponse();
    assert.ok(request_id);
    assert.equal(response.headers.get("x-model-used"), "chat/text");
  });
});
