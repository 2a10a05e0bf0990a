#include "dialects/chat/call_assembler.hpp"

#include <ranges>

#include "core/json/document.hpp"
#include "core/json/lexical.hpp"
#include "core/json/writer.hpp"

namespace holdfast::chat {

CallFragment CallFragment::read(json::Value entry, bool legacy, Buffer& scratch) {
  const bool custom = !legacy && entry["custom"].is_object() && entry["function"].is_blank();
  const json::Value details = legacy ? entry : entry[custom ? "custom" : "function"];
  const json::Value arguments = details[custom ? "input" : "arguments"];
  CallFragment fragment{.index = entry["index"].integer(),
                        .id = entry["id"].string(),
                        .name = details["name"].string(),
                        .arguments = arguments.string(),
                        .arguments_source = arguments,
                        .source = entry,
                        .custom = custom,
                        .legacy = legacy};
  // Some servers send the object itself.
  if (arguments.is_set() && !arguments.is_string()) {
    scratch.clear();
    json::escape_to(scratch, arguments.raw());
    fragment.arguments = json::String(scratch.view());
  }
  return fragment;
}

bool CallFragment::only_continues(const AssembledCall& call, std::int64_t position) const {
  const bool has_both_forms = source["function"].is_set() && source["custom"].is_set();
  return id.empty() && name.empty() && index == position && custom == call.custom && !has_both_forms;
}

std::string_view CallFragment::collect_extras(Members& extras) const {
  return extras.collect(legacy ? json::Value() : source, {"index", "id", "type", "function", "custom"});
}

void AssembledCall::add(const CallFragment& fragment, bool keeps_extras) {
  if (id.empty()) id = fragment.id.escaped();
  if (fragment.name.escaped() != name) name += fragment.name.escaped();
  arguments.append(fragment.arguments.escaped());
  if (keeps_extras && extras.view().empty()) fragment.collect_extras(extras);
}

bool AssembledCall::has_whole_arguments() const {
  Buffer text;
  json::String(arguments.view()).decode_to(text);
  return !custom && json::trim(text.view()).ends_with('}') && json::Document().parse(text.padded());
}

bool AssembledCall::is_continued_by(const CallFragment& fragment) const {
  if (fragment.name.empty()) return true;
  if (!fragment.id.empty() && !id.empty() && fragment.id.escaped() != id) return false;
  if (!item) return true;
  if (fragment.name.escaped() != name) return false;
  const bool may_start_anew =
      fragment.arguments.escaped().starts_with('{') && arguments.view().ends_with('}');
  return !may_start_anew || !has_whole_arguments();
}

AssembledCall* find_call(std::vector<AssembledCall>& calls, const CallFragment& fragment) {
  for (AssembledCall& call : std::views::reverse(calls)) {
    const bool same_slot = fragment.index ? call.index == fragment.index
                                          : fragment.id.empty() || call.id == fragment.id.escaped();
    if (same_slot) return call.is_continued_by(fragment) ? &call : nullptr;
  }
  return nullptr;
}

}  // namespace holdfast::chat
