#pragma once

#include <cstddef>
#include <random>
#include <string>
#include <string_view>

namespace holdfast::bench {

/// Seeded, so that every run makes the same bytes.
class Random {
 public:
  explicit Random(std::size_t seed = 1) : engine_(seed) {}

  std::size_t below(std::size_t bound) { return engine_() % bound; }
  const auto& pick(const auto& items) { return items[below(items.size())]; }

  std::string letters(std::size_t size) {
    return drawn_from("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789", size);
  }
  std::string hex(std::size_t size) { return drawn_from("0123456789abcdef", size); }

 private:
  std::string drawn_from(std::string_view alphabet, std::size_t size) {
    std::string text(size, ' ');
    for (char& letter : text) letter = pick(alphabet);
    return text;
  }

  std::mt19937_64 engine_;
};

}  // namespace holdfast::bench
