#pragma once

#include <functional>
#include <map>
#include <string>

namespace holdfast {

using Environment = std::map<std::string, std::string, std::less<>>;

/// A mistake in the configuration. It never quotes a value, since any of them may be a misplaced secret.
struct ConfigError {
  std::string file;  ///< empty for the environment and the command line
  int line = 0;      ///< from 1; 0 if the mistake has no line
  std::string key;   ///< such as `providers.openai.api_key`, or a variable's name
  std::string problem;

  /// `file:line: key: problem`
  [[nodiscard]] std::string message() const {
    std::string text = file;
    if (line > 0) text += ":" + std::to_string(line);
    if (!text.empty()) text += ": ";
    return text + (key.empty() ? "" : key + ": ") + problem;
  }
};

}  // namespace holdfast
