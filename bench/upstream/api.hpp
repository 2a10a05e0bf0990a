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
  Prompt (*read)(json::Value body);
  void (*write_body)(const Prompt& prompt, const Answer& answer, Random& random, json::Writer out);
  std::vector<Event> (*write_stream)(const Prompt& prompt, const Answer& answer, Random& random);
  void (*write_error)(const ApiError& error, json::Writer out);
};

extern const Api kChat;
extern const Api kResponses;

}  // namespace holdfast::bench
