#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/json/document.hpp"

/// What the scripted upstream hears and says, in no API's spelling. It shares nothing with the proxy's
/// dialects, so a mistake in them cannot hide behind the same mistake here.
namespace holdfast::bench {

/// As much of a request as a scenario needs. It views the request's body.
struct Prompt {
  struct Tool {
    json::String name;
    json::Value parameters;
  };

  /// Reasoning state that the conversation returns.
  struct State {
    json::String token;
    json::String covered;  ///< the text that it vouches for, if any
  };

  json::Value body;
  json::String model;
  bool stream = false;
  std::vector<Tool> tools;
  std::optional<std::vector<json::String>> allowed;  ///< nothing when every declared tool is
  bool call_required = false;
  bool wants_json = false;
  json::Value schema;
  std::optional<std::string> tool_result;  ///< if one follows the model's last turn
  std::vector<State> states;
  std::string issuer;  ///< names this server and API in the state that it issues
  std::size_t tokens = 0;
  json::Document prompted_schema;

  /// As a model would, follows a system instruction to answer in JSON, and the schema after its "schema:".
  void heed(json::String instruction);
};

struct Part {
  enum class Kind : std::uint8_t { text, reasoning, refusal, call };

  Kind kind = Kind::text;
  std::string text;  ///< a call's arguments
  std::string tool;
};

struct Answer {
  enum class Ending : std::uint8_t {
    stop,
    length,
    unstated,  ///< the message is whole but gives no reason
    cut,       ///< the connection closes after the last part
    error,     ///< an error follows the parts, under status 200
  };

  std::vector<Part> parts;
  Ending ending = Ending::stop;
  std::optional<std::size_t> input_tokens;  ///< nothing leaves usage out

  [[nodiscard]] bool breaks_off_in(const Part& part) const {
    return &part == &parts.back() && ending != Ending::stop && ending != Ending::unstated;
  }
};

struct ApiError {
  std::string_view type;
  std::string_view code;
  std::string_view message;
};

inline constexpr ApiError kServerError{"server_error", "server_error",
                                       "The server had an error while processing your request."};

}  // namespace holdfast::bench
