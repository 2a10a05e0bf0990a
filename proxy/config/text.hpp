#pragma once

#include <expected>
#include <filesystem>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>

namespace holdfast::config {

inline constexpr std::string_view kBlanks = " \t\r\n";
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string_view trimmed(std::string_view text, std::string_view characters = kBlanks);
std::string lower_case(std::string_view text);
bool has_control_characters(std::string_view text);

/// `did you mean "x"?` if one of `valid` is near `given`, else the whole list.
std::string suggestion(std::string_view given, std::span<const std::string_view> valid);

/// The error of these two is the reason alone, without the path.
std::expected<std::string, std::string> read_all(std::istream& stream, std::size_t limit);
std::expected<std::string, std::string> read_file(const std::filesystem::path& path, std::size_t limit);

}  // namespace holdfast::config
