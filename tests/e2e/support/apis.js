// The client's two APIs behind one interface, so that each test is written once.

function chatChoice({ only, force }) {
  if (force) return { type: "function", function: { name: force } };
  const tools = [{ type: "function", function: { name: only } }];
  return { type: "allowed_tools", allowed_tools: { mode: "auto", tools } };
}

function responsesChoice({ only, force }) {
  if (force) return { type: "function", name: force };
  return { type: "allowed_tools", mode: "auto", tools: [{ type: "function", name: only }] };
}

export const chat = {
  name: "chat",
  violationStatus: 502,
  endings: { stop: "stop", calls: "tool_calls", length: "length" },

  async ask(client, { history, tools, choice, schema, ...rest }, stream) {
    const request = {
      ...rest,
      messages: history,
      tools: tools?.map((tool) => ({ type: "function", function: tool })),
      tool_choice: typeof choice === "object" ? chatChoice(choice) : choice,
      response_format: schema && { type: "json_schema", json_schema: { name: "answer", strict: true, schema } },
    };
    const completion = stream
      ? await client.chat.completions.stream({ ...request, stream_options: { include_usage: true } }).finalChatCompletion()
      : await client.chat.completions.create(request);
    const [{ message, finish_reason }] = completion.choices;
    return {
      text: message.content ?? "",
      refusal: message.refusal ?? "",
      calls: (message.tool_calls ?? []).map((call) => ({ id: call.id, ...call.function })),
      ending: finish_reason,
      usage: { input: completion.usage.prompt_tokens, output: completion.usage.completion_tokens },
      items: [message],
    };
  },

  result: (call, content) => ({ role: "tool", tool_call_id: call.id, content }),
};

export const responses = {
  name: "responses",
  violationStatus: 500,
  endings: { stop: "completed", calls: "completed", length: "incomplete" },

  async ask(client, { history, tools, choice, schema, ...rest }, stream) {
    const request = {
      ...rest,
      store: false,
      input: history,
      tools: tools?.map((tool) => ({ type: "function", ...tool })),
      tool_choice: typeof choice === "object" ? responsesChoice(choice) : choice,
      text: schema && { format: { type: "json_schema", name: "answer", strict: true, schema } },
    };
    const response = stream ? await client.responses.stream(request).finalResponse() : await client.responses.create(request);
    const parts = response.output.filter((item) => item.type === "message").flatMap((item) => item.content);
    return {
      text: parts.map((part) => part.text ?? "").join(""),
      refusal: parts.map((part) => part.refusal ?? "").join(""),
      calls: response.output.filter((item) => item.type === "function_call").map((call) => ({ ...call, id: call.call_id })),
      ending: response.status,
      usage: { input: response.usage.input_tokens, output: response.usage.output_tokens },
      items: response.output,
    };
  },

  result: (call, output) => ({ type: "function_call_output", call_id: call.id, output }),
};

/** Every client API over every upstream API, streamed and not. */
export const paths = [chat, responses].flatMap((api) =>
  ["chat", "responses"].flatMap((upstream) =>
    [false, true].map((stream) => ({
      api,
      upstream,
      stream,
      title: `${api.name} client, ${upstream} upstream, ${stream ? "streamed" : "whole"}`,
    })),
  ),
);

export function strictObject(properties) {
  return { type: "object", properties, required: Object.keys(properties), additionalProperties: false };
}

export function strictTool(name, properties) {
  return { name, description: `Runs ${name}.`, strict: true, parameters: strictObject(properties) };
}

export function said(content) {
  return [{ role: "user", content }];
}
