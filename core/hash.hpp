#pragma once

#include <cstdint>
#include <string_view>

namespace holdfast {

struct Digest {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  bool operator==(const Digest&) const = default;
};

/// For cache keys. The key is drawn at start-up, so a client cannot prepare two inputs that collide.
/// `domain` separates uses of the same bytes.
Digest keyed_hash(std::string_view bytes, std::uint64_t domain = 0);

/// The same in every process and release, for names that users see.
std::uint64_t stable_hash(std::string_view bytes);

}  // namespace holdfast
