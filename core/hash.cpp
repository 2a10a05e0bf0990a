#include "core/hash.hpp"

#include <algorithm>
#include <array>
#include <random>

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // picks AVX2 or AVX-512 at run time
#endif

namespace holdfast {
namespace {

// A whole secret, not a seed: XXH3 has collisions that hold for every seed of its public secret.
using Secret = std::array<std::uint32_t, 48>;

Secret draw_secret() {
  std::random_device source;
  Secret secret{};
  std::ranges::generate(secret, std::ref(source));
  return secret;
}

}  // namespace

Digest keyed_hash(std::string_view bytes, std::uint64_t domain) {
  static const Secret secret = draw_secret();
  const XXH128_hash_t hash =
      XXH3_128bits_withSecret(bytes.data(), bytes.size(), secret.data(), sizeof secret);
  const std::uint64_t offset = domain * 0x9e3779b97f4a7c15U;
  return {.low = hash.low64 + offset, .high = hash.high64 + offset};
}

std::uint64_t stable_hash(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace holdfast
