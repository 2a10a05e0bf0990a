#include "bench/output.hpp"

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <stdexcept>

#include <fmt/core.h>
#include <unistd.h>

namespace holdfast::bench {

void show_progress(std::string_view line) {
  if (::isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\033[K{}", line);
}

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(safe, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return safe;
}

void publish(std::string_view table, std::string_view json, const std::string& json_file) {
  show_progress("");
  if (json_file == "-") return fmt::print("{}\n", json);
  fmt::print("{}", table);
  if (!json_file.empty()) write_file(json_file, fmt::format("{}\n", json));
}

void write_file(const std::string& path, std::string_view text) {
  if (!(std::ofstream(path) << text << std::flush)) throw std::runtime_error("cannot write " + path);
}

}  // namespace holdfast::bench
