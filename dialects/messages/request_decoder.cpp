#include "dialects/messages/messages.hpp"
#include "dialects/messages/vocabulary.hpp"
#include "dialects/request_builder.hpp"

namespace holdfast::messages {
namespace {

using json::Member;
using json::String;
using json::Type;
using json::Value;

constexpr Place kTop;
constexpr json::Node kNoBudget = json::Node::make("0", Type::number);
/// The longest end-user id that every other API takes.
constexpr std::size_t kLongestUserId = 64;
/// Claude Code opens its system prompt with this and a value that differs on every request. It is meant for
/// Anthropic, and would spoil any other provider's prompt cache.
constexpr std::string_view kBillingLine = "x-anthropic-billing-header";

bool runs_on_client(std::string_view type) {
  return std::ranges::any_of(std::array{"bash_", "text_editor_", "computer_", "memory_"},
                             [type](std::string_view stem) { return type.starts_with(stem); });
}

/// The members of a block. A long history is mostly blocks, so each is gone through once.
struct Block {
  Value source;
  std::string_view type;
  Value text, id, name, input, content, is_error, cache_control;
};

class RequestDecoder : RequestBuilder {
 public:
  explicit RequestDecoder(Value body) : RequestBuilder(Api::messages, body) {}

  std::expected<Request, Failure> decode() {
    const Value body = request().body;
    const Value messages = required(kTop, "messages", body["messages"], Type::array);
    if (messages.is_blank()) refuse(kTop, "messages", "must not be empty");
    request().stream_usage = true;
    request().items.reserve((messages.count() * 3 / 2) + 4);
    request().parts.reserve(request().items.capacity());
    read_system(body["system"]);
    each_object(kTop, "messages[]", messages,
                [this](Value message, const Place& at) { read_message(message, at); });
    request().tools.reserve(optional(kTop, "tools", body["tools"], Type::array).count());
    each_object(kTop, "tools[]", body["tools"],
                [this](Value tool, const Place& at) { read_any_tool(tool, at); });
    for (const Member member : body.members()) {
      if (is_any_of(member.key, {"messages", "system", "tools"})) continue;
      if (!read_model_field(member) && !read_setting(member)) read_option(member);
    }
    // Without thinking, `effort` is only about the length of the answer.
    if (body["thinking"]["type"] == "disabled" && request().settings.reasoning_effort.is_set()) {
      request().settings.reasoning_effort = {};
      hint({"output_config", "effort"});
    }
    return finish();
  }

 private:
  bool read_setting(const Member& member) {
    const auto [key, value, key_node] = member;
    Settings& settings = request().settings;
    if (key == "max_tokens") {
      read_token_limit(member);
    } else if (key == "temperature") {
      settings.temperature = optional(kTop, key, value, Type::number);
    } else if (key == "top_p") {
      settings.top_p = optional(kTop, key, value, Type::number);
    } else if (key == "top_k") {
      settings.top_k = optional(kTop, key, value, Type::number);
    } else if (key == "stop_sequences") {
      if (!optional(kTop, key, value, Type::array).is_blank()) settings.stop = value;
    } else if (key == "thinking") {
      read_thinking(optional(kTop, key, value, Type::object));
    } else if (key == "metadata") {
      const Value user = optional(kTop, key, value, Type::object)["user_id"];
      const bool fits = user.is_string() && user.string().escaped().size() <= kLongestUserId;
      if (fits) settings.user = user;
      hint_others({key}, value, {fits ? "user_id" : ""});
    } else {
      return false;
    }
    return true;
  }

  void read_option(const Member& member) {
    const auto [key, value, key_node] = member;
    if (key == "tool_choice") {
      read_tool_choice(optional(kTop, key, value, Type::object));
    } else if (key == "output_config") {
      optional(kTop, key, value, Type::object);
      request().settings.reasoning_effort = optional({key}, "effort", value["effort"], Type::string);
      read_output_format({"output_config.format"}, value["format"]);
      hint_others({key}, value, {"effort", "format"});
    } else if (key == "output_format") {
      read_output_format({key}, value);
    } else if (key == "cache_control") {
      mark(value);
    } else if (key == "thread" && value.is_set()) {
      refuse(kTop, key, "is not supported: the history and tools that a thread holds would not be checked",
             Code::unsupported_parameter);
    } else if (key == "mcp_servers" && !value.is_blank()) {
      // These bring tools even where no toolset names them.
      request().tools.push_back(
          {.kind = Tool::Kind::built_in, .name = String("mcp_servers"), .source = value});
    } else {
      if (key == "context_management") request().may_truncate = may_shorten_input(value);
      hint(kTop, member);
    }
  }

  /// Clearing old thinking, which Claude Code always asks for, takes nothing that we count on.
  static bool may_shorten_input(Value management) {
    const auto clears_thinking = [](Value edit) {
      return edit["type"].string().escaped().starts_with("clear_thinking");
    };
    const Value edits = management["edits"];
    return !management.is_blank() &&
           (edits.is_blank() || !std::ranges::all_of(edits.elements(), clears_thinking));
  }

  void read_output_format(const Place& place, Value format) {
    if (!optional(place, "", format, Type::object).is_set()) return;
    if (format["type"] != "json_schema") return refuse(place, "type", R"(must be "json_schema")");
    if (request().format.kind != OutputFormat::Kind::text)
      return refuse(kTop, "output_format", "cannot be given beside 'output_config.format'");
    read_format(place, format, place, format);
  }

  void read_thinking(Value thinking) {
    if (!thinking.is_set()) return;
    const Place place{"thinking"};
    const String type = required_text(place, thinking, "type");
    Settings& settings = request().settings;
    if (type == "disabled") {
      settings.reasoning_budget = Value(&kNoBudget);
    } else if (type == "enabled" || type == "adaptive") {
      settings.reasoning_budget = optional(place, "budget_tokens", thinking["budget_tokens"], Type::number);
      settings.wants_thoughts = thinking["display"] != "omitted";
    } else {
      hint({"", "thinking"});
    }
  }

  void read_any_tool(Value source, const Place& place) {
    Tool& tool = request().tools.emplace_back(Tool{.source = source});
    const String type = optional(place, "type", source["type"], Type::string).string();
    if (!type.empty() && type != "custom") {
      tool = {.kind = Tool::Kind::built_in,
              .name = type,
              .cache_control = mark(source["cache_control"]),
              .source = source};
      if (runs_on_client(type.escaped())) untranslatable(place, "type");
      return;
    }
    for (const Member member : source.members()) {
      const auto [key, value, key_node] = member;
      if (key == "name") {
        tool.name = value.string();
      } else if (key == "description") {
        tool.description = optional(place, key, value, Type::string);
      } else if (key == "input_schema") {
        tool.parameters = optional(place, key, value, Type::object);
      } else if (key == "strict") {
        tool.strict = optional(place, key, value, Type::boolean);
      } else if (key == "cache_control") {
        tool.cache_control = mark(value);
      } else if (key == "defer_loading") {
        tool.deferred = value.is_true();
      } else if (key != "type") {
        hint(place, member);
      }
    }
    if (tool.name.empty()) refuse(place, "name", "must be a string that is not empty");
  }

  void read_tool_choice(Value choice) {
    if (!choice.is_set()) return;
    const Place place{"tool_choice"};
    const Value type = choice["type"];
    ToolChoice& read = request().tool_choice;
    read.stated = true;
    if (type == "tool") {
      read = {ToolChoice::Mode::required,
              ToolChoice::Scope::forced,
              true,
              {tool_called(request(), required_text(place, choice, "name"))}};
    } else if (type == "any") {
      read.mode = ToolChoice::Mode::required;
    } else if (type == "none") {
      read.mode = ToolChoice::Mode::none;
    } else if (type != "auto") {
      refuse(place, "type", R"(must be "auto", "any", "tool" or "none")");
    }
    constexpr std::string_view kOneCall = "disable_parallel_tool_use";
    if (optional(place, kOneCall, choice[kOneCall], Type::boolean).is_true())
      request().settings.parallel_tool_calls = Value(&json::kFalseNode);
  }

  Value mark(Value cache_control) {
    request().has_cache_control |= cache_control.is_set();
    return cache_control;
  }

  void read_system(Value system) {
    if (system.is_blank()) return;
    add_item({.role = Role::system, .source = system});
    if (system.is_string()) return add_part({.text = system.string()});
    if (!system.is_array()) return refuse(kTop, "system", "must be a string or an array");
    each_object(kTop, "system[]", system, [this](Value source, const Place& at) {
      const Block block = block_of(source, at);
      const std::string_view text = block.text.string().escaped();
      if (text.starts_with(kBillingLine) && !text.contains("\\n")) return hint({"system[]", kBillingLine});
      read_part(block, at);
    });
    if (request().items.back().part_count == 0) request().items.pop_back();
  }

  void read_message(Value message, const Place& place) {
    Value role;
    Value content;
    for (const Member member : message.members()) {
      if (member.key == "role") {
        role = member.value;
      } else if (member.key == "content") {
        content = member.value;
      } else {
        hint(place, member);
      }
    }
    const Item base{
        .role = read_role(place, role).value_or(Role::user), .position = place.indexes[0], .source = message};
    if (content.is_string()) {
      add_item(base);
      return add_part({.text = content.string()});
    }
    if (!content.is_array()) return refuse(place, "content", "must be a string or an array");
    bool in_message = false;
    each_object(place, "messages[].content[]", content, [&](Value source, const Place& at) {
      const Block block = block_of(source, at);
      const std::optional<Item::Kind> kind = item_kind(block.type);
      if (kind) {
        in_message = false;
        return read_item(*kind, base, block, at);
      }
      // This reveals a deferred tool, and an API that cannot defer has shown it all along.
      if (block.type == "tool_addition" && source["tool"]["type"] == "tool_reference")
        return hint({at.scope, block.type});
      if (!std::exchange(in_message, true)) add_item(base);
      read_part(block, at);
    });
  }

  Block block_of(Value source, const Place& place) {
    Block block{.source = source};
    for (const Member member : source.members()) {
      const auto [key, value, key_node] = member;
      if (key == "type") {
        block.type = value.string().escaped();
      } else if (key == "text" || key == "thinking") {
        block.text = value;
      } else if (key == "id" || key == "tool_use_id") {
        block.id = value;
      } else if (key == "name") {
        block.name = value;
      } else if (key == "input") {
        block.input = value;
      } else if (key == "content") {
        block.content = value;
      } else if (key == "is_error") {
        block.is_error = value;
      } else if (key == "cache_control") {
        block.cache_control = mark(value);
      } else if (!is_any_of(key, {"signature", "data", "source", "title", "context", "tool_name", "tool",
                                  "caller"})) {
        hint(place, member);
      }
    }
    if (block.type.empty()) refuse(place, "type", "must be a string that is not empty");
    return block;
  }

  /// Nothing for a block that is part of a message.
  static std::optional<Item::Kind> item_kind(std::string_view type) {
    if (type == "text") return std::nullopt;
    if (type == "tool_use") return Item::Kind::call;
    if (type == "tool_result") return Item::Kind::result;
    if (type == "thinking" || type == "redacted_thinking") return Item::Kind::reasoning;
    if (is_any_of(type, {"image", "document", "search_result", "tool_addition"})) return std::nullopt;
    return Item::Kind::other;
  }

  void read_item(Item::Kind kind, const Item& base, const Block& block, const Place& place) {
    Item& item = add_item(base);
    item.kind = kind;
    item.source = block.source;
    item.cache_control = block.cache_control;
    if (kind == Item::Kind::call) {
      item.call_id = required(place, "id", block.id, Type::string).string();
      item.name = required(place, "name", block.name, Type::string).string();
      item.input = required(place, "input", block.input, Type::object);
    } else if (kind == Item::Kind::result) {
      item.call_id = required(place, "tool_use_id", block.id, Type::string).string();
      item.is_error = block.is_error.is_true();
      read_inner_content(block.content, place);
    } else if (kind == Item::Kind::reasoning) {
      item.state = block.source[block.type == "thinking" ? "signature" : "data"].string();
      if (!block.text.string().empty()) add_part({.text = block.text.string()});
    } else {
      request().has_unseen_input |= block.type == "compaction";
      untranslatable(place, "type");
    }
  }

  /// What a tool result, a search result or a document holds.
  void read_inner_content(Value content, const Place& place) {
    if (content.is_string()) return add_part({.text = content.string()});
    if (content.is_set() && !content.is_array())
      return refuse(place, "content", "must be a string or an array");
    std::uint32_t index = 0;
    for (const Value source : content.elements()) {
      // Below a tool result's own blocks, an error names the block that holds the fault.
      const Place at = place.depth == 2 ? place.element("messages[].content[].content[]", index++) : place;
      if (required(at, "", source, Type::object).exists()) read_part(block_of(source, at), at);
    }
  }

  void read_part(const Block& block, const Place& place) {
    const std::size_t before = request().parts.size();
    if (block.type == "text") {
      add_part({.text = required(place, "text", block.text, Type::string).string()});
    } else if (block.type == "image") {
      read_media({.kind = Part::Kind::image}, block.source["source"], place);
    } else if (block.type == "document") {
      read_document(block.source, place);
    } else if (block.type == "search_result") {
      add_labels(block.source, {"title", "source"});
      read_inner_content(block.content, place);
    } else if (block.type == "tool_reference") {
      add_labels(block.source, {"tool_name"});
    } else {
      add_part({.kind = Part::Kind::other});
      untranslatable(place, "type");
    }
    if (request().parts.size() > before && block.cache_control.is_set())
      request().parts.back().cache_control = block.cache_control;
  }

  void add_labels(Value block, std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) {
      if (const String label = block[key].string(); !label.empty()) add_part({.text = label});
    }
  }

  void read_document(Value document, const Place& place) {
    const Value source = document["source"];
    add_labels(document, {"title", "context"});
    if (source["type"] == "text") return add_part({.text = source["data"].string()});
    if (source["type"] == "content") return read_inner_content(source["content"], place);
    // The only files that Messages takes are PDFs, and OpenAI wants a name that says so.
    read_media({.kind = Part::Kind::file, .text = String(source["type"] == "base64" ? "document.pdf" : "")},
               source, place);
  }

  void read_media(Part part, Value source, const Place& place) {
    const Value type = required(place, "source", source, Type::object)["type"];
    if (type == "base64") {
      part.data = source["data"].string();
      part.media_type = source["media_type"].string();
    } else if (type == "url") {
      part.data = source["url"].string();
    }
    // An upload is known only to the provider that holds it.
    if (part.data.empty()) untranslatable(place, "source");
    add_part(part);
  }
};

}  // namespace

std::expected<Request, Failure> decode_request(Value body) {
  return RequestDecoder(body).decode();
}

}  // namespace holdfast::messages
