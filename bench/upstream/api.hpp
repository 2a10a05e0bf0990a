#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bench/random.hpp"
#include "bench/upstream/script.hpp"
#include "core/json/writer.hpp"

namespace holdfast::bench {

struct Event {
  std::string bytes;
  bool is_token = false;  ///< a paced stream waits before it
};

/// How one wire API spells prompts and answers.
struct Api {
  std::string_view path;  ///< the end of it
  Prompt (*read)(json::Value body, std::string_view path);
  void (*write_body)(const Prompt& prompt, const Answer& answer, Random& random, json::Writer out);
  std::vector<Event> (*write_stream)(const Prompt& prompt, const Answer& answer, Random& random);
  void (*write_error)(int status, const ApiError& error, json::Writer out);
  std::string_view usual_fields;      ///< header lines of an answer
  std::string_view request_id_field;  ///< empty if it has none
  std::string_view bad_state;         ///< what it says of reasoning state that it did not issue
  bool sends_retry_after = true;      ///< otherwise the wait is in the error
};

extern const Api kChat;
extern const Api kResponses;
extern const Api kMessages;
extern const Api kGemini;

}  // namespace holdfast::bench
