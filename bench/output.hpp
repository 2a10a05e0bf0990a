#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace holdfast::bench {

inline double seconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double>(duration).count();
}

inline double milliseconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

/// Rewrites the last line of a terminal; an empty `line` clears it. Anywhere else it prints nothing.
void show_progress(std::string_view line);

/// `text` without control characters, which a peer could use to steer the terminal.
std::string printable(std::string_view text);

/// Prints `table` and writes `json` to `json_file`, if one is named. For `-`, prints only `json`.
void publish(std::string_view table, std::string_view json, const std::string& json_file);

/// Throws if it cannot.
void write_file(const std::string& path, std::string_view text);

}  // namespace holdfast::bench
