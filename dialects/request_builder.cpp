#include "dialects/request_builder.hpp"

#include <fmt/core.h>

#include "core/guards/tool_rules.hpp"
#include "dialects/settings.hpp"

namespace holdfast {
namespace {

using json::Type;

constexpr Place kTop;
constexpr std::size_t kMaxHints = 64;
constexpr std::size_t kMaxModels = 16;
constexpr std::size_t kMaxAllowedTools = 1024;
constexpr std::size_t kBuiltInStem = 8;

bool runs_on_client(const Tool& built_in) {
  const std::string_view type = built_in.name.escaped();
  if (type == "shell")
    return !built_in.source["environment"]["type"].string().escaped().starts_with("container");
  constexpr auto kStems = std::to_array<std::string_view>(
      {"computer", "local_shell", "apply_patch", "bash_", "text_editor_", "memory_"});
  return built_in.source["execution"] == "client" ||
         std::ranges::any_of(kStems, [type](std::string_view stem) { return type.starts_with(stem); });
}

std::string_view described(Type type) {
  switch (type) {
    case Type::boolean: return "true or false";
    case Type::number: return "a number";
    case Type::string: return "a string";
    case Type::array: return "an array";
    default: return "an object";
  }
}

}  // namespace

std::string Place::param(std::string_view key) const {
  std::string text;
  std::size_t used = 0;
  for (const char c : scope) {
    if (c == ']') text += std::to_string(indexes.at(used++));
    text += c;
  }
  return text + (text.empty() || key.empty() ? "" : ".") + excerpt(key);
}

std::expected<Request, Failure> RequestBuilder::finish() {
  if (request_.models.empty()) refuse(kTop, "model", "is required");
  if (request_.tool_choice.tools.size() > kMaxAllowedTools)
    refuse(kTop, "tool_choice", fmt::format("may list at most {} tools", kMaxAllowedTools));
  for (Tool& tool : request_.tools) tool.hosted = tool.kind == Tool::Kind::built_in && !runs_on_client(tool);
  if (!failure_) resolve_bare_names();
  if (!failure_) check_tool_choice();
  if (failure_) return std::unexpected(std::move(*failure_));
  return std::move(request_);
}

/// A name without a namespace means the top-level tool. Only if there is none does it mean one in a
/// namespace.
void RequestBuilder::resolve_bare_names() {
  for (ToolRef& listed : request_.tool_choice.tools) {
    if (!listed.tool_namespace.empty()) continue;
    const Tool* found = nullptr;
    for (const Tool& tool : request_.tools) {
      if (tool.name == listed.name && (found == nullptr || tool.tool_namespace.empty())) found = &tool;
    }
    if (found != nullptr) listed.tool_namespace = found->tool_namespace;
  }
}

void RequestBuilder::check_tool_choice() {
  const ToolChoice& choice = request_.tool_choice;
  if (request_.has_unseen_tools) return;
  const auto may_be_called = [&choice](const Tool& tool) {
    // A built-in tool's calls, and some choices, lack the suffix of its type.
    const json::String stem(tool.name.escaped().substr(
        0, tool.kind == Tool::Kind::built_in ? kBuiltInStem : std::string_view::npos));
    return is_listed(choice, {tool.kind, stem, tool.tool_namespace});
  };
  if (choice.mode == ToolChoice::Mode::required && std::ranges::none_of(request_.tools, may_be_called)) {
    refuse(kTop, "tool_choice",
           request_.tools.empty() ? "demands a call, but the request declares no tools"
                                  : "demands a call, but names none of the declared tools");
  }
}

bool RequestBuilder::changes_meaning(const json::Member& member) {
  const auto [key, value, key_node] = member;
  if (value.is_blank() || value.is_false() || value.integer() == (key == "n" ? 1 : 0)) return false;
  if (key == "modalities") return value.count() > 1 || value.at(0) != "text";
  if (key == "include")
    return std::ranges::any_of(value.elements(),
                               [](json::Value wanted) { return wanted == "message.output_text.logprobs"; });
  return key.starts_with("guided_") ||
         is_any_of(key, {"n", "stop", "audio", "logprobs", "top_logprobs", "logit_bias", "grammar",
                         "json_schema", "structured_outputs", "documents"});
}

void RequestBuilder::refuse(const Place& place, std::string_view key, std::string_view problem, Code code) {
  if (failure_) return;
  std::string param = place.param(key);
  failure_ =
      Failure{.code = code, .message = fmt::format("'{}' {}.", param, problem), .param = std::move(param)};
}

json::Value RequestBuilder::wrong_type(const Place& place, std::string_view key, Type type) {
  if (!failure_) refuse(place, key, fmt::format("must be {}", described(type)));
  return {};
}

void RequestBuilder::hint(Hint noted) {
  std::vector<Hint>& hints = request_.hints;
  if (hints.size() < kMaxHints && std::ranges::find(hints, noted) == hints.end()) hints.push_back(noted);
}

void RequestBuilder::hint_others(const Place& place, json::Value object,
                                 std::initializer_list<std::string_view> known) {
  for (const json::Member member : object.members()) {
    if (!is_any_of(member.key, known)) hint(place, member);
  }
}

void RequestBuilder::untranslatable(const Place& place, std::string_view key) {
  if (request_.untranslatable_param.empty()) request_.untranslatable_param = place.param(key);
}

bool RequestBuilder::read_model_field(const json::Member& member) {
  const auto [key, value, key_node] = member;
  if (key == "model") {
    const json::String model = optional(kTop, key, value, Type::string).string();
    if (!model.empty()) request_.models.insert(request_.models.begin(), model);
  } else if (key == "models") {
    if (optional(kTop, key, value, Type::array).count() > kMaxModels) {
      refuse(kTop, key, fmt::format("may list at most {} models", kMaxModels));
      return true;
    }
    std::uint32_t index = 0;
    for (const json::Value model : value.elements()) {
      request_.models.push_back(
          required(kTop.element("models[]", index++), "", model, Type::string).string());
    }
  } else if (key == "stream") {
    request_.stream = optional(kTop, key, value, Type::boolean).is_true();
  } else if (key == "holdfast") {
    optional(kTop, key, value, Type::object);
  } else {
    return false;
  }
  return true;
}

bool RequestBuilder::read_shared_field(const json::Member& member) {
  if (read_model_field(member)) return true;
  const auto* setting = std::ranges::find(kSharedSettings, member.key, &SharedSetting::key);
  if (setting == kSharedSettings.end()) return false;
  request_.settings.*setting->field = optional(kTop, member.key, member.value, setting->type);
  return true;
}

void RequestBuilder::read_token_limit(const json::Member& member) {
  if (!optional(kTop, member.key, member.value, Type::number).is_set()) return;
  // llama.cpp takes -1 for no limit.
  if (member.value.integer() != -1) request_.settings.max_output_tokens = member.value;
}

std::optional<Role> RequestBuilder::read_role(const Place& place, json::Value role) {
  if (role == "user") return Role::user;
  if (role == "assistant") return Role::assistant;
  if (role == "system") return Role::system;
  if (role == "developer") return Role::developer;
  if (required(place, "role", role, Type::string).exists()) untranslatable(place, "role");
  return std::nullopt;
}

void RequestBuilder::read_format(const Place& place, json::Value format, const Place& details_place,
                                 json::Value details) {
  if (!optional(place, "", format, Type::object).is_set()) return;
  const json::Value type = format["type"];
  if (type == "json_object") {
    request_.format.kind = OutputFormat::Kind::json_object;
    if (format["schema"].is_set()) untranslatable(place, "schema");
  } else if (type == "json_schema") {
    required(details_place, "", details, Type::object);
    const json::Value schema = details["schema"];
    request_.format = {
        .kind = OutputFormat::Kind::json_schema,
        .name = optional(details_place, "name", details["name"], Type::string),
        .description = optional(details_place, "description", details["description"], Type::string),
        .schema = schema.is_bool() ? schema : required(details_place, "schema", schema, Type::object),
        .strict = optional(details_place, "strict", details["strict"], Type::boolean),
        .param = place.scope};
  } else if (type != "text") {
    refuse(place, "type", R"(must be "text", "json_object" or "json_schema")");
  }
}

Tool& RequestBuilder::read_tool(const Place& place, Tool::Kind kind, json::Value definition) {
  Tool& tool = request_.tools.emplace_back(Tool{.kind = kind, .source = definition});
  required(place, "", definition, Type::object);
  for (const json::Member member : definition.members()) {
    if (member.key == "name") {
      tool.name = member.value.string();
    } else if (member.key == "description") {
      tool.description = optional(place, member.key, member.value, Type::string);
    } else if (member.key == (kind == Tool::Kind::function ? "parameters" : "format")) {
      tool.parameters = member.value;
    } else if (member.key == "strict") {
      tool.strict = optional(place, member.key, member.value, Type::boolean);
    } else if (member.key == "defer_loading") {
      tool.deferred = member.value.is_true();
    } else if (member.key != "type") {
      hint(place, member);
    }
  }
  if (tool.name.empty()) refuse(place, "name", "must be a string that is not empty");
  return tool;
}

void RequestBuilder::read_tool_mode(const Place& place, std::string_view key, json::Value mode) {
  if (mode == "none") {
    request_.tool_choice.mode = ToolChoice::Mode::none;
  } else if (mode == "required" || mode == "any") {  // the second is Mistral's word
    request_.tool_choice.mode = ToolChoice::Mode::required;
  } else if (mode.is_set() && mode != "auto") {
    refuse(place, key, R"(must be "auto", "none" or "required")");
  }
}

}  // namespace holdfast
