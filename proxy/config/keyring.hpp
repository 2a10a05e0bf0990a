#pragma once

#include <array>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast {

using KeyDigest = std::array<unsigned char, 32>;

/// SHA-256.
KeyDigest digest_of(std::string_view key);

/// A key that the operator gave to a client. Only its digest is kept.
struct ClientKey {
  std::string name;
  KeyDigest digest{};
  bool is_restricted = false;  ///< to what follows
  std::set<std::string, std::less<>> routes;
  std::set<std::string, std::less<>> links;
  std::vector<std::string> link_prefixes;

  /// Whether it may call `link` when it asks for `asked`. A route grants its links only under its own name.
  [[nodiscard]] bool allows(std::string_view asked, std::string_view link) const;
};

class Keyring {
 public:
  /// False if it already has a key with this digest.
  bool add(ClientKey key);
  /// The time taken says nothing of how near `presented` is to any key.
  [[nodiscard]] const ClientKey* find(std::string_view presented) const;

  [[nodiscard]] const std::vector<ClientKey>& keys() const { return keys_; }
  [[nodiscard]] bool empty() const { return keys_.empty(); }

 private:
  std::vector<ClientKey> keys_;  ///< sorted by digest
};

}  // namespace holdfast
