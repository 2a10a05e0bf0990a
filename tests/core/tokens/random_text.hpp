#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace holdfast::test {

/// A generator that is the same in every standard library, as recorded counts depend on it.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::size_t below(std::size_t bound) {
    state_ = (state_ * 6364136223846793005U) + 1442695040888963407U;
    return (state_ >> 33U) % bound;
  }

  /// At least `size` bytes of `atoms`. One in eight comes as a run.
  std::string text(std::span<const std::string_view> atoms, std::size_t size, std::size_t longest_run) {
    std::string made;
    while (made.size() < size) {
      const std::string_view atom = atoms[below(atoms.size())];
      for (std::size_t run = below(8) == 0 ? 1 + below(longest_run) : 1; run > 0; --run) made += atom;
    }
    return made;
  }

 private:
  std::uint64_t state_;
};

}  // namespace holdfast::test
