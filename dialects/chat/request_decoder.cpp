#include "dialects/chat/chat.hpp"
#include "dialects/chat/reasoning_details.hpp"
#include "dialects/request_builder.hpp"

namespace holdfast::chat {
namespace {

using json::Member;
using json::Type;
using json::Value;

constexpr Place kTop;
constexpr std::int64_t kMaxChoices = 128;

Tool::Kind kind_of(Value typed) {
  const Value type = typed["type"];
  if (!type.is_set() || type == "function") return Tool::Kind::function;
  return type == "custom" ? Tool::Kind::custom : Tool::Kind::built_in;
}

/// Chat nests what a tool, call or choice says under a key named after its type.
Value details_of(Value typed, Tool::Kind kind) {
  return typed[kind == Tool::Kind::custom ? "custom" : "function"];
}

class RequestDecoder : RequestBuilder {
 public:
  explicit RequestDecoder(Value body) : RequestBuilder(Api::chat, body) {}

  std::expected<Request, Failure> decode() {
    const Value body = request().body;
    const Value messages = required(kTop, "messages", body["messages"], Type::array);
    if (messages.is_blank()) refuse(kTop, "messages", "must not be empty");
    request().items.reserve(messages.count() + 4);
    request().parts.reserve(request().items.capacity());
    each_object(kTop, "messages[]", messages,
                [this](Value message, const Place& at) { read_message(message, at); });
    for (const Member member : body.members()) {
      if (member.key != "messages" && !read_shared_field(member) && !read_contract_field(member))
        read_option(member);
    }
    return finish();
  }

 private:
  bool read_contract_field(const Member& member) {
    const auto [key, value, key_node] = member;
    if (key == "tools") {
      request().tools.reserve(optional(kTop, key, value, Type::array).count());
      each_object(kTop, "tools[]", value, [this](Value tool, const Place& at) { read_typed_tool(tool, at); });
    } else if (key == "tool_choice") {
      read_tool_choice(value);
    } else if (key == "response_format") {
      // Together also takes the schema beside the type.
      const Value details =
          value["schema"].is_set() ? json::either(value["json_schema"], value) : value["json_schema"];
      read_format({"response_format"}, value, {"response_format.json_schema"}, details);
    } else if (key == "functions") {
      if (!optional(kTop, key, value, Type::array).is_blank()) untranslatable(kTop, key);
      each_object(kTop, "functions[]", value,
                  [this](Value function, const Place& at) { read_tool(at, Tool::Kind::function, function); });
    } else if (key == "function_call") {
      value.is_object() ? force({.name = required_text({"function_call"}, value, "name")})
                        : read_tool_mode(kTop, key, value);
    } else {
      return false;
    }
    return true;
  }

  void read_option(const Member& member) {
    const auto [key, value, key_node] = member;
    Settings& settings = request().settings;
    if (key == "max_completion_tokens" || key == "max_tokens") {
      if (key != "max_tokens" || !settings.max_output_tokens.is_set()) read_token_limit(member);
    } else if (key == "stream_options") {
      const Value options = optional(kTop, key, value, Type::object);
      request().stream_usage =
          optional({key}, "include_usage", options["include_usage"], Type::boolean).is_true();
    } else if (key == "n") {
      read_choice_count(value);
    } else if (key == "reasoning_effort") {
      settings.reasoning_effort = value;
    } else if (key == "verbosity") {
      settings.verbosity = value;
    } else if (key == "stop") {
      settings.stop = value;
    } else if (key == "seed" || key == "top_k") {
      (key == "seed" ? settings.seed : settings.top_k) = value;
    } else if (changes_meaning(member)) {
      untranslatable(kTop, key);
    } else {
      // OpenRouter's and vLLM's ways to ask for a cut.
      if (is_any_of(key, {"transforms", "truncate_prompt_tokens"}) && !value.is_blank())
        request().may_truncate = true;
      // An empty object is the usual way to ask for a search.
      key == "web_search_options" && value.is_set() ? hint({"", key}) : hint(kTop, member);
    }
  }

  void read_choice_count(Value count) {
    if (!count.is_set()) return;
    const std::int64_t choices = count.integer().value_or(0);
    if (choices < 1 || choices > kMaxChoices)
      return refuse(kTop, "n", "must be a whole number from 1 to 128");
    request().choices = static_cast<std::uint32_t>(choices);
    if (choices > 1) untranslatable(kTop, "n");
  }

  void read_typed_tool(Value tool, const Place& place) {
    const Tool::Kind kind = kind_of(tool);
    if (kind == Tool::Kind::built_in) {
      request().tools.push_back({.kind = kind, .name = required_text(place, tool, "type"), .source = tool});
      return;
    }
    const bool custom = kind == Tool::Kind::custom;
    Tool& read =
        read_tool(place.inside(custom ? "tools[].custom" : "tools[].function"), kind, details_of(tool, kind));
    // Some clients put it beside the function, where it still says what they want.
    if (tool["strict"].is_true() && !read.strict.is_set()) read.strict = tool["strict"];
    read.cache_control = cache_mark(tool);
    read.source = tool;
    hint_others(place, tool, {"type", "function", "custom", "strict", "cache_control"});
  }

  void read_tool_choice(Value choice) {
    if (!choice.is_set()) return;
    request().tool_choice.stated = true;
    if (!choice.is_object()) return read_tool_mode(kTop, "tool_choice", choice);
    if (choice["type"] != "allowed_tools") return force(read_reference(choice, {"tool_choice"}));

    const Place place{"tool_choice.allowed_tools"};
    const Value allowed = json::either(choice["allowed_tools"], choice);
    request().tool_choice.scope = ToolChoice::Scope::allowed;
    read_tool_mode(place, "mode", allowed["mode"]);
    each_object(place, "tool_choice.allowed_tools.tools[]",
                required(place, "tools", allowed["tools"], Type::array), [this](Value tool, const Place& at) {
                  request().tool_choice.tools.push_back(read_reference(tool, at));
                });
  }

  ToolRef read_reference(Value reference, const Place& place) {
    const Tool::Kind kind = kind_of(reference);
    if (kind != Tool::Kind::built_in) {
      return {.kind = kind,
              .name = required_text(place, json::either(details_of(reference, kind), reference), "name")};
    }
    const auto is_declared = [&](Value tool) { return tool["type"].raw() == reference["type"].raw(); };
    if (std::ranges::none_of(request().body["tools"].elements(), is_declared)) {
      refuse(place, "type",
             R"(must be "function", "custom", "allowed_tools" or the type of a declared tool)");
    }
    return {.kind = kind, .name = reference["type"].string()};
  }

  Value cache_mark(Value object) {
    const Value mark = object["cache_control"];
    request().has_cache_control |= mark.is_object();
    return mark.is_object() ? mark : Value();
  }

  void force(const ToolRef& tool) {
    request().tool_choice = {ToolChoice::Mode::required, ToolChoice::Scope::forced, true, {tool}};
  }

  struct MessageFields {
    Value role, content, name, refusal, reasoning, details, calls, call_id, cache_control;
  };

  MessageFields fields_of(Value message, const Place& place) {
    MessageFields fields;
    for (const Member member : message.members()) {
      if (member.key == "role") {
        fields.role = member.value;
      } else if (member.key == "content") {
        fields.content = member.value;
      } else if (member.key == "tool_calls") {
        fields.calls = optional(place, member.key, member.value, Type::array);
      } else if (member.key == "tool_call_id") {
        fields.call_id = optional(place, member.key, member.value, Type::string);
      } else if (member.key == "name") {
        fields.name = member.value;
      } else if (member.key == "refusal") {
        fields.refusal = member.value;
      } else if (member.key == "reasoning_content" || member.key == "reasoning") {
        fields.reasoning = json::either(fields.reasoning, member.value);
      } else if (member.key == "reasoning_details") {
        fields.details = member.value;
      } else if (member.key == "cache_control") {
        fields.cache_control = cache_mark(message);
      } else if (is_any_of(member.key, {"function_call", "audio"}) && member.value.is_set()) {
        untranslatable(place, member.key);
      } else {
        hint(place, member);
      }
    }
    return fields;
  }

  void read_message(Value message, const Place& place) {
    const MessageFields fields = fields_of(message, place);
    const Item base{.position = place.indexes[0], .source = message};
    if (fields.role == "tool") {
      Item& result = add_item(base);
      result.kind = Item::Kind::result;
      result.call_id = fields.call_id.string();
      result.cache_control = fields.cache_control;
      return read_content(fields.content, place);
    }
    const Role role = read_role(place, fields.role).value_or(Role::user);
    const auto add = [&](Item::Kind kind) -> Item& {
      Item& item = add_item(base);
      item.kind = kind;
      item.role = role;
      return item;
    };
    const std::size_t first = request().items.size();
    for (const Value detail : fields.details.elements()) {
      if (const json::String state = state_of_detail(detail); !state.empty())
        add(Item::Kind::reasoning).state = state;
    }
    if (!fields.reasoning.string().empty()) {
      if (request().items.size() == first) add(Item::Kind::reasoning);
      add_part({.text = fields.reasoning.string()});
    }
    if (!fields.content.is_blank() || fields.calls.is_blank()) {
      add(Item::Kind::message).name = fields.name.string();
      read_content(fields.content, place);
      if (!fields.refusal.string().empty())
        add_part({.kind = Part::Kind::refusal, .text = fields.refusal.string()});
    }
    each_object(place, "messages[].tool_calls[]", fields.calls,
                [&](Value call, const Place& at) { read_call(call, at, add(Item::Kind::call)); });
    if (request().items.size() > first) request().items.back().cache_control = fields.cache_control;
  }

  void read_call(Value call, const Place& place, Item& item) {
    const Tool::Kind kind = kind_of(call);
    const Value details = details_of(call, kind);
    item.role = Role::assistant;
    item.free_form = kind == Tool::Kind::custom;
    item.call_id = call["id"].string();
    item.name = details["name"].string();
    const Value arguments = details[item.free_form ? "input" : "arguments"];
    item.arguments = arguments.string();
    if (item.name.empty() || (arguments.is_set() && !arguments.is_string())) untranslatable(place, "");
    hint_others(place, call, {"id", "type", "function", "custom", "index"});
  }

  void read_content(Value content, const Place& place) {
    if (content.is_string()) return add_part({.text = content.string()});
    if (content.is_set() && !content.is_array())
      return refuse(place, "content", "must be a string or an array");
    each_object(place, "messages[].content[]", content, [this](Value part, const Place& at) {
      Part read = read_part(part, at);
      read.cache_control = cache_mark(part);
      add_part(read);
    });
  }

  Part read_part(Value part, const Place& place) {
    const Value type = part["type"];
    hint_others(place, part, {"type", type.string().escaped(), "cache_control"});
    if (type == "text") return {.text = optional(place, "text", part["text"], Type::string).string()};
    if (type == "refusal") return {.kind = Part::Kind::refusal, .text = part["refusal"].string()};
    if (type == "image_url") {
      const Value image = part["image_url"];
      return {.kind = Part::Kind::image,
              .data = json::either(image["url"], image).string(),
              .detail = image["detail"].string()};
    }
    if (type == "input_audio") {
      const Value audio = part["input_audio"];
      return {.kind = Part::Kind::audio,
              .text = audio["format"].string(),
              .data = json::either(audio["data"], audio).string()};
    }
    if (type == "file") {
      const Value file = part["file"];
      return {.kind = Part::Kind::file,
              .text = file["filename"].string(),
              .data = file["file_data"].string(),
              .file_id = file["file_id"].string()};
    }
    untranslatable(place, "type");
    return {.kind = Part::Kind::other};
  }
};

}  // namespace

std::expected<Request, Failure> decode_request(Value body) {
  return RequestDecoder(body).decode();
}

}  // namespace holdfast::chat
