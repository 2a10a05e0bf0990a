import assert from "node:assert/strict";
import { after, describe, it } from "node:test";

import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool as agentTool } from "@openai/agents";
import Anthropic from "@anthropic-ai/sdk";
import { betaZodTool } from "@anthropic-ai/sdk/helpers/beta/zod";
import { generateText, stepCountIs, streamText, tool as aiTool } from "ai";
import { z } from "zod";

import { chat, responses, said, strictTool } from "./support/apis.js";
import { connect, providersAt, startHoldfast, startUpstream } from "./support/servers.js";

setTracingDisabled(true);

const scripted = await startUpstream();
const providers = providersAt(scripted);
const holdfast = await startHoldfast(providers);
after(() => Promise.all([holdfast.stop(), scripted.stop()]));

const QUESTION = "Will it rain in Oslo?";
const FORECAST = 'Rain, "7 °C" ☔';
const name = "get_weather";
const description = "Gives the forecast.";
const parameters = z.object({ city: z.enum(["Oslo"]) });
const apiKey = "unused";
const anthropic = new Anthropic({ baseURL: `http://${holdfast.address}`, apiKey, authToken: null, maxRetries: 0 });

// Each of these runs a whole tool loop with `execute` as the tool, and returns the final text.

function withOpenAi(api) {
  return async (model, stream, execute) => {
    const { client } = connect(holdfast);
    const question = { model, history: said(QUESTION), tools: [strictTool(name, { city: { type: "string", enum: ["Oslo"] } })] };
    const { items, calls } = await api.ask(client, question, stream);
    const results = calls.map((call) => api.result(call, execute(JSON.parse(call.arguments))));
    return (await api.ask(client, { ...question, history: [...question.history, ...items, ...results] }, stream)).text;
  };
}

async function withAnthropic(model, stream, execute) {
  const tools = [betaZodTool({ name, description, inputSchema: parameters, run: execute })];
  const request = { model, stream, tools, max_tokens: 1024, max_iterations: 3, messages: said(QUESTION) };
  const { content } = await anthropic.beta.messages.toolRunner(request).runUntilDone();
  return content.map((block) => block.text ?? "").join("");
}

function withAi(modelNamed) {
  return async (model, stream, execute) => {
    const request = {
      model: modelNamed(model),
      prompt: QUESTION,
      tools: { [name]: aiTool({ description, inputSchema: parameters, execute }) },
      stopWhen: stepCountIs(3),
      maxRetries: 0,
      maxOutputTokens: 1024,
      providerOptions: { openai: { store: false } },
    };
    if (!stream) return (await generateText(request)).text;
    const result = streamText(request);
    for await (const part of result.fullStream) if (part.type === "error") throw part.error;
    return result.text;
  };
}

async function runAgent(server, useResponses, { model, stream, execute, toolChoice }) {
  const runner = new Runner({ modelProvider: new OpenAIProvider({ baseURL: server.url, apiKey, useResponses }) });
  const agent = new Agent({
    name: "Forecaster",
    model,
    modelSettings: { toolChoice, store: false },
    tools: [agentTool({ name, description, parameters, execute })],
    // The model in that scenario would call for ever.
    toolUseBehavior: toolChoice === "none" ? "stop_on_first_tool" : "run_llm_again",
  });
  const result = await runner.run(agent, QUESTION, { stream, maxTurns: 3 });
  if (stream) await result.completed;
  return result.finalOutput;
}

const withAgents = (useResponses) => (model, stream, execute) => runAgent(holdfast, useResponses, { model, stream, execute });

const aiOpenAi = createOpenAI({ baseURL: holdfast.url, apiKey });
/** Two of them rebuild a Chat message from the fields that they know, and so lose `reasoning_details`. */
const sdks = [
  { title: "openai, chat", loop: withOpenAi(chat) },
  { title: "openai, responses", loop: withOpenAi(responses) },
  { title: "@anthropic-ai/sdk", loop: withAnthropic },
  { title: "ai, chat", loop: withAi(aiOpenAi.chat), dropsState: true },
  { title: "ai, responses", loop: withAi(aiOpenAi.responses) },
  { title: "ai, messages", loop: withAi(createAnthropic({ baseURL: holdfast.url, apiKey })) },
  { title: "@openai/agents, chat", loop: withAgents(false), dropsState: true },
  { title: "@openai/agents, responses", loop: withAgents(true) },
];

const paths = Object.keys(providers).flatMap((upstream) =>
  [false, true].map((stream) => ({ upstream, stream, where: `${upstream} upstream, ${stream ? "streamed" : "whole"}` })),
);

function recordingTool() {
  const runs = [];
  function execute(input) {
    runs.push(input);
    return FORECAST;
  }
  return { runs, execute };
}

for (const { title, loop, dropsState } of sdks) {
  // The strict scenario refuses a tool result unless its reasoning state comes back with it.
  const scenarios = [["tool-loop", 1], ["parallel-calls", 2], [dropsState ? "reasoning" : "strict-reasoning", 1]];
  describe(title, () => {
    for (const { upstream, stream, where } of paths) {
      for (const [scenario, count] of scenarios) {
        it(`finishes a tool loop: ${scenario}, ${where}`, async () => {
          const { runs, execute } = recordingTool();
          assert.equal(await loop(`${upstream}/${scenario}`, stream, execute), `The tool said: ${FORECAST}`);
          assert.deepEqual(runs, Array(count).fill({ city: "Oslo" }));
        });
      }
    }
  });
}

it("refuses to continue a Messages thread, whose history it does not have", async () => {
  const thread = { type: "continue", previous_message_id: "msg_1" };
  const request = { model: "chat/text", max_tokens: 1024, messages: said(QUESTION), thread };
  await assert.rejects(anthropic.beta.messages.create(request), { status: 400, message: /'thread' is not supported/ });
});

for (const useResponses of [false, true]) {
  describe(`@openai/agents under toolChoice "none", ${useResponses ? "responses" : "chat"}`, () => {
    for (const stream of [false, true]) {
      it(`runs the forbidden tool without Holdfast, ${stream ? "streamed" : "whole"}`, async () => {
        const { runs, execute } = recordingTool();
        await runAgent(scripted, useResponses, { model: "forbidden-call", stream, execute, toolChoice: "none" });
        assert.equal(runs.length, 1);
      });
    }

    for (const { upstream, stream, where } of paths) {
      it(`does not run it through Holdfast, ${where}`, async () => {
        const { runs, execute } = recordingTool();
        const question = { model: `${upstream}/forbidden-call`, stream, execute, toolChoice: "none" };
        await assert.rejects(runAgent(holdfast, useResponses, question), { code: "tool_not_allowed" });
        assert.deepEqual(runs, []);
      });
    }
  });
}
