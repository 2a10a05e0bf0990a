#include "tests/support/seen.hpp"

#include <sstream>

#include "core/json/document.hpp"

namespace holdfast::test {

std::vector<SeenEvent> split_events(std::string_view stream) {
  std::vector<SeenEvent> events;
  std::istringstream lines{std::string(stream)};
  std::string name;
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    const auto value = [&line](std::size_t after) {
      return line.substr(std::min(line.find_first_not_of(' ', after), line.size()));
    };
    if (line.starts_with("event:")) name = value(6);
    if (line.starts_with("data:")) events.push_back({std::exchange(name, ""), value(5)});
  }
  return events;
}

Seen read_answer(Api api, std::string_view bytes) {
  json::Document document;
  const auto body = document.parse_copy(bytes);
  if (api == Api::gemini) return body ? read_gemini_body(*body) : read_gemini_stream(split_events(bytes));
  if (api == Api::chat) return body ? read_chat_body(*body) : read_chat_stream(split_events(bytes));
  if (api == Api::messages)
    return body ? read_messages_body(*body) : read_messages_stream(split_events(bytes));
  return body ? read_responses_body(*body) : read_responses_stream(split_events(bytes));
}

void PrintTo(const SeenCall& call, std::ostream* out) {
  *out << call.name << '(' << call.arguments << ')';
}

void PrintTo(const SeenUsage& usage, std::ostream* out) {
  *out << usage.input << " in (" << usage.cached << " cached), " << usage.output << " out ("
       << usage.reasoning << " reasoning)";
}

}  // namespace holdfast::test
