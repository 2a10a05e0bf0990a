#include "bench/upstream/state.hpp"

#include <fmt/core.h>

#include "core/hash.hpp"

namespace holdfast::bench {
namespace {

constexpr std::size_t kNoiseSize = 112;

std::string with_check(std::string_view noise, std::string_view covered, const Prompt& prompt) {
  return fmt::format("{}{:016x}", noise, stable_hash(fmt::format("{} {} {}", prompt.issuer, noise, covered)));
}

}  // namespace

std::string issue_state(const Prompt& prompt, Random& random, std::string_view covered) {
  // With the two characters of base64 that URLs and escapes tend to spoil.
  return with_check(random.letters(kNoiseSize - 2) + "+/", covered, prompt);
}

bool is_genuine(const Prompt::State& state, const Prompt& prompt) {
  const std::string token = state.token.str();
  return token == with_check(token.substr(0, kNoiseSize), state.covered.str(), prompt);
}

}  // namespace holdfast::bench
