#include "bench/upstream/script.hpp"

namespace holdfast::bench {

void Prompt::heed(json::String instruction) {
  if (wants_json || !instruction.escaped().contains("JSON")) return;
  wants_json = true;
  const std::string text = instruction.str();
  const std::size_t start = text.find('{', text.find("chema:"));
  if (start == std::string::npos) return;
  schema = prompted_schema.parse_copy(std::string_view(text).substr(start)).value_or(json::Value());
}

}  // namespace holdfast::bench
