#include "proxy/config/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <vector>

#include <fmt/format.h>

namespace holdfast::config {
namespace {

/// Insertions, deletions, replacements and swaps of neighbours each count as one.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  for (std::size_t j = 0; j < row.size(); ++j) row[j] = j;
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= from.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

bool is_near(std::string_view given, std::string_view valid) {
  const bool part =
      given.size() >= 3 && valid.size() >= 3 && (valid.contains(given) || given.contains(valid));
  return part || edit_distance(given, valid) <= (valid.size() + 2) / 3;
}

}  // namespace

std::string_view trimmed(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

bool has_control_characters(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; });
}

std::string suggestion(std::string_view given, std::span<const std::string_view> valid) {
  const std::string lower = lower_case(given);
  std::vector<std::string_view> near(valid.begin(), valid.end());
  std::erase_if(near, [&](std::string_view name) { return !is_near(lower, name); });
  if (near.empty()) return fmt::format("expected one of: {}", fmt::join(valid, ", "));
  const auto distance = [&](std::string_view name) { return edit_distance(lower, name); };
  return fmt::format("did you mean \"{}\"?", std::ranges::min(near, {}, distance));
}

std::expected<std::string, std::string> read_all(std::istream& stream, std::size_t limit) {
  std::string bytes;
  std::array<char, 65536> block{};
  while (stream) {
    bytes.append(block.data(), stream.read(block.data(), block.size()).gcount());
    if (bytes.size() > limit) return std::unexpected(fmt::format("it is larger than {} MiB", limit >> 20U));
  }
  if (stream.bad() || !stream.eof()) return std::unexpected(std::generic_category().message(errno));
  return bytes;
}

std::expected<std::string, std::string> read_file(const std::filesystem::path& path, std::size_t limit) {
  std::ifstream file(path, std::ios::binary);
  return read_all(file, limit);
}

}  // namespace holdfast::config
