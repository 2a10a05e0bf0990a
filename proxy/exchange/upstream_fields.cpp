#include "proxy/exchange/upstream_fields.hpp"

namespace holdfast {
namespace {

constexpr std::string_view kAnthropicVersion = "2023-06-01";

void append_key(Buffer& lines, Api api, std::string_view key) {
  if (api == Api::messages) return http::append_field(lines, "x-api-key", key);
  if (api == Api::gemini) return http::append_field(lines, "x-goog-api-key", key);
  http::append_field(lines, "Authorization", std::string("Bearer ").append(key));
}

/// Copies every line with this name, and says whether there was one.
bool pass(Buffer& lines, const http::Fields& sent, std::string_view name) {
  const std::size_t before = lines.size();
  for (std::size_t index = 0; index < sent.size(); ++index) {
    if (http::equals_ignoring_case(sent[index].name, name))
      http::append_field(lines, name, sent[index].value);
  }
  return lines.size() != before;
}

}  // namespace

Buffer fixed_fields(const ProviderConfig& provider) {
  Buffer lines("Content-Type: application/json\r\nUser-Agent: holdfast\r\n");
  if (!provider.api_key.empty()) append_key(lines, upstream_api(provider, Api::chat), provider.api_key);
  return lines;
}

void append_client_fields(Buffer& lines, const ProviderConfig& provider, Api upstream, Api client,
                          const http::Fields& sent) {
  if (upstream == client) pass(lines, sent, client == Api::messages ? "anthropic-beta" : "openai-beta");
  if (upstream == Api::messages && !(upstream == client && pass(lines, sent, "anthropic-version")))
    http::append_field(lines, "anthropic-version", kAnthropicVersion);
  if (!provider.forward_client_key) return;
  for (const std::string_view name : {"authorization", "api-key", "openai-organization", "openai-project"})
    pass(lines, sent, name);
}

}  // namespace holdfast
