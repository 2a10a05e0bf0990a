#include "dialects/gemini/model.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <fmt/core.h>

#include "core/json/lexical.hpp"

namespace holdfast::gemini {
namespace {

std::string_view without(std::string_view prefix, std::string_view text) {
  return text.substr(text.starts_with(prefix) ? prefix.size() : 0);
}

int version_of(std::string_view name) {
  const std::string_view number = without("gemini-", name);
  std::uint8_t major = 0;
  const std::string_view rest(std::from_chars(number.begin(), number.end(), major).ptr, number.end());
  const bool has_minor = rest.size() > 1 && rest[0] == '.' && json::is_digit(rest[1]);
  return (major * 10) + (has_minor ? rest[1] - '0' : 0);
}

}  // namespace

Model::Model(std::string_view name) : name_(without("models/", name)), version_(version_of(name_)) {}

std::string Model::path(bool stream) const {
  std::string path = "/models/";
  for (const char c : name_) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = std::isalnum(byte) != 0 || c == '-' || c == '.' || c == '_';
    is_plain ? path += c : path += fmt::format("%{:02X}", byte);
  }
  return path.append(stream ? ":streamGenerateContent?alt=sse" : ":generateContent");
}

std::string_view Model::level_for(std::string_view effort) const {
  if (effort == "none" || effort == "minimal") return is_pro() ? "LOW" : "MINIMAL";
  if (effort == "low") return "LOW";
  return effort == "medium" && (!is_pro() || version_ != 30) ? "MEDIUM" : "HIGH";
}

std::int64_t Model::budget_for(std::int64_t tokens) const {
  // A Pro model cannot stop thinking.
  if (is_pro()) return std::clamp<std::int64_t>(tokens, 128, 32768);
  return tokens <= 0 ? 0 : std::clamp<std::int64_t>(tokens, name_.contains("lite") ? 512 : 1, 24576);
}

}  // namespace holdfast::gemini
