#include <algorithm>

#include <fmt/core.h>

#include "core/json/lexical.hpp"
#include "dialects/dialect.hpp"

namespace holdfast {
namespace {

/// No JSON library escapes a letter, digit or underscore. A key that does could mean one thing to us and
/// another to an upstream that compares bytes.
bool is_disguised(json::String key) {
  std::string_view rest = key.escaped();
  for (std::size_t at = rest.find('\\'); at != std::string_view::npos; at = rest.find('\\')) {
    rest.remove_prefix(at);
    const char32_t unit = json::unicode_escape(rest).value_or(0);
    if (unit < 0x80 && (std::isalnum(static_cast<int>(unit)) != 0 || unit == '_')) return true;
    rest.remove_prefix(2);
  }
  return false;
}

/// Servers written in Go match keys without regard to case, and would act on a field that we never read.
bool shadows_contract_field(std::string_view key) {
  if (std::ranges::all_of(key, [](char c) { return c >= '_' && c <= 'z'; })) return false;
  std::string folded(key);
  for (std::size_t at = 0; (at = folded.find("ſ")) != std::string::npos;) folded.replace(at, 2, "s");
  std::ranges::transform(folded, folded.begin(), [](unsigned char c) { return std::tolower(c); });
  return folded != key &&
         std::ranges::count(
             std::initializer_list<std::string_view>{
                 "model", "models", "messages", "input", "tools", "tool_choice", "functions", "function_call",
                 "parallel_tool_calls", "response_format", "text", "output_config", "stream"},
             folded) != 0;
}

std::unexpected<Failure> invalid(std::string message, std::string param = {}) {
  return std::unexpected(Failure{.message = std::move(message), .param = std::move(param)});
}

}  // namespace

std::expected<json::Value, Failure> parse_request_body(json::Document& document, std::span<char> body) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (std::string_view(body.data(), body.size()).starts_with(kByteOrderMark))
    body = body.subspan(kByteOrderMark.size());
  const auto root = document.parse({{body.data(), body.size()}});
  if (!root) {
    const json::ParseError& error = root.error();
    const bool duplicate = error.kind == json::ParseError::Kind::duplicate_key;
    if (!duplicate) return invalid(fmt::format("The request body is not valid JSON: {}.", error.message));
    return invalid(fmt::format("The key \"{}\" appears twice: {}.", excerpt(error.key), error.message),
                   excerpt(error.key));
  }
  if (!root->is_object()) return invalid("The request body must be a JSON object.");

  const auto disguised = std::ranges::find_if(document.escaped_keys(), is_disguised);
  if (disguised != document.escaped_keys().end()) {
    const std::string key = excerpt(disguised->str());
    return invalid(fmt::format("The key \"{}\" is written with an escaped letter, digit or underscore.", key),
                   key);
  }
  for (const json::Member member : root->members()) {
    if (!shadows_contract_field(member.key)) continue;
    return invalid(fmt::format("The key \"{}\" must be written in lower case.", member.key),
                   std::string(member.key));
  }
  document.mend_surrogates(body.data());
  return *root;
}

}  // namespace holdfast
