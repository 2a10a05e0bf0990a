#include "proxy/exchange/upstream_fields.hpp"

namespace holdfast {
namespace {

constexpr std::string_view kVersionHeader = "anthropic-version";
constexpr std::string_view kAnthropicVersion = "2023-06-01";

void append_key(Buffer& lines, Api api, std::string_view key) {
  // The key came in a header, or was checked when the configuration was loaded.
  const std::string_view header = key_header_of(api);
  lines.append(header, header == "authorization" ? ": Bearer " : ": ", key, "\r\n");
}

std::string_view configured(const ProviderConfig& provider, std::string_view name) {
  const auto found = std::ranges::find(provider.headers, name, &Header::name);
  return found == provider.headers.end() ? std::string_view() : found->value;
}

std::string_view beta_header_of(Api api) {
  return api == Api::messages ? "anthropic-beta" : "openai-beta";
}

/// In one line, since a server may read only the first of several. `sent` may be null.
void append_betas(Buffer& lines, std::string_view name, std::string_view ours, const http::Fields* sent) {
  bool open = false;
  const auto add = [&](std::string_view betas) {
    if (betas.empty()) return;
    std::exchange(open, true) ? lines.append(',', betas) : lines.append(name, ": ", betas);
  };
  for (std::size_t index = 0; sent != nullptr && index < sent->size(); ++index) {
    if (http::equals_ignoring_case((*sent)[index].name, name)) add((*sent)[index].value);
  }
  add(ours);
  if (open) lines.append("\r\n");
}

}  // namespace

Buffer fixed_fields(const ProviderConfig& provider) {
  const Api api = upstream_api(provider, Api::chat);
  Buffer lines("Content-Type: application/json\r\n");
  if (configured(provider, "user-agent").empty()) lines.append("User-Agent: holdfast\r\n");
  if (!provider.api_key.empty()) append_key(lines, api, provider.api_key);
  for (const auto& [name, value] : provider.headers) {
    if (name != beta_header_of(api) && (api != Api::messages || name != kVersionHeader))
      http::append_field(lines, name, value);
  }
  return lines;
}

void append_client_fields(Buffer& lines, const ProviderConfig& provider, Api upstream, Api client,
                          const http::Fields& sent, std::string_view client_key) {
  const std::string_view beta = beta_header_of(upstream);
  append_betas(lines, beta, configured(provider, beta), upstream == client ? &sent : nullptr);
  if (upstream == Api::messages) {
    std::string_view version = upstream == client ? sent.find(kVersionHeader).value_or("") : "";
    if (version.empty()) version = configured(provider, kVersionHeader);
    http::append_field(lines, kVersionHeader, version.empty() ? kAnthropicVersion : version);
  }
  if (client_key.empty()) return;
  append_key(lines, upstream, client_key);
  // These say on whose account the key is used.
  for (const std::string_view name : {"openai-organization", "openai-project"}) {
    const std::optional<std::string_view> value = sent.find(name);
    if (value && configured(provider, name).empty()) http::append_field(lines, name, *value);
  }
}

}  // namespace holdfast
