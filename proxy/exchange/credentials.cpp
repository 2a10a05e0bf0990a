#include "proxy/exchange/credentials.hpp"

#include "proxy/config/text.hpp"

namespace holdfast {
namespace {

/// Empty if the field holds no key.
std::string_view key_in(http::Fields::Field field) {
  for (const std::string_view name : {"x-api-key", "api-key", "x-goog-api-key"}) {
    if (http::equals_ignoring_case(field.name, name)) return field.value;
  }
  constexpr std::string_view kScheme = "bearer ";
  const bool is_bearer = http::equals_ignoring_case(field.name, "authorization") &&
                         http::equals_ignoring_case(field.value.substr(0, kScheme.size()), kScheme);
  return is_bearer ? config::trimmed(field.value.substr(kScheme.size())) : "";
}

}  // namespace

std::expected<const ClientKey*, Failure> holdfast_key_in(const http::Fields& fields, const Keyring& keyring) {
  bool presented = false;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const std::string_view key = key_in(fields[index]);
    if (key.empty()) continue;
    if (const ClientKey* found = keyring.find(key)) return found;
    presented = true;
  }
  return std::unexpected(Failure{
      .code = Code::invalid_api_key,
      .message =
          presented ? "The API key is not one of this proxy's keys."
                    : R"(No API key was sent. Send it as "Authorization: Bearer KEY" or "x-api-key: KEY".)"});
}

std::string_view provider_key_in(const http::Fields& fields, const Keyring& keyring, Api upstream) {
  std::string_view first;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const std::string_view key = key_in(fields[index]);
    if (key.empty() || (!keyring.empty() && keyring.find(key) != nullptr)) continue;
    if (http::equals_ignoring_case(fields[index].name, key_header_of(upstream))) return key;
    if (first.empty()) first = key;
  }
  return first;
}

void redact(Failure& failure, std::string_view secret) {
  // A shorter one is a stand-in such as "ollama", and a word of many messages.
  constexpr std::size_t kShortestSecret = 8;
  constexpr std::string_view kMark = "[redacted]";
  if (secret.size() < kShortestSecret) return;
  if (json::String(failure.upstream_members).str().contains(secret)) failure.upstream_members.clear();
  for (std::string* text :
       {&failure.message, &failure.param, &failure.upstream_code, &failure.upstream_type}) {
    for (std::size_t at = text->find(secret); at != std::string::npos;
         at = text->find(secret, at + kMark.size()))
      text->replace(at, secret.size(), kMark);
  }
}

}  // namespace holdfast
