#include "dialects/reasoning_state.hpp"

#include <charconv>

#include <fmt/core.h>
#include <openssl/evp.h>

#include "core/hash.hpp"

namespace holdfast {
namespace {

// Clients store these: holdfast.1.ISSUER.API.BASE64, where 1 is the format's version.
constexpr std::string_view kMark = "holdfast.1.";

std::string prefix_for(const Target& target) {
  return fmt::format("{}{:08x}.{}.", kMark, target.issuer, name_of(target.api));
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

std::uint32_t issuer_named(std::string_view provider) {
  return static_cast<std::uint32_t>(stable_hash(provider));
}

std::string seal_state(std::string_view own_json, const Target& issuer) {
  std::string sealed = prefix_for(issuer);
  const std::size_t start = sealed.size();
  sealed.resize(start + ((own_json.size() + 2) / 3 * 4));
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(sealed.data() + start), bytes_of(own_json),
                  static_cast<int>(own_json.size()));
  return sealed;
}

std::optional<std::uint32_t> issuer_of(json::String state) {
  const std::string_view text = state.escaped();
  if (!text.starts_with(kMark)) return std::nullopt;
  std::uint32_t issuer = 0;
  std::from_chars(text.data() + kMark.size(), text.end(), issuer, 16);
  return issuer;
}

json::Value open_state(json::String state, const Target& target, json::Document& document) {
  const std::string prefix = prefix_for(target);
  if (!state.escaped().starts_with(prefix)) return {};
  // Some clients escape the slashes and plus signs.
  Buffer unescaped;
  const std::string_view encoded = state.decode(unescaped).substr(prefix.size());
  Buffer decoded;
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(decoded.prepare(encoded.size()).data()),
                                   bytes_of(encoded), static_cast<int>(encoded.size()));
  if (size <= 0) return {};
  decoded.commit(size);
  // OpenSSL counts the padding as zeros.
  const std::string_view text = decoded.view().substr(0, decoded.view().find_last_not_of('\0') + 1);
  const json::Value own = document.parse_copy(text).value_or(json::Value());
  return own.is_object() ? own : json::Value();
}

}  // namespace holdfast
