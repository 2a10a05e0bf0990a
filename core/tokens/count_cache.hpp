#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/hash.hpp"

namespace holdfast::tokens {

/// A fixed-size map from digests to 64-bit values that threads share without locks. A new entry takes a
/// free slot of its set, or else replaces one. Looking up writes nothing, so readers never contend.
/// It must start as zeros. It has no constructor, so that a static one takes no memory until it is used.
class CountCache {
 public:
  static constexpr std::size_t kSets = std::size_t{1} << 16U;
  static constexpr std::size_t kWays = 4;

  void prefetch(Digest key) const { __builtin_prefetch(&sets_[key.low % kSets]); }

  [[nodiscard]] std::optional<std::uint64_t> find(Digest key) {
    for (Slot& slot : sets_[key.low % kSets].slots) {
      const std::uint64_t value = std::atomic_ref(slot.value).load(std::memory_order_relaxed);
      if ((std::atomic_ref(slot.seal).load(std::memory_order_relaxed) ^ value) == key.high) return value;
    }
    return std::nullopt;
  }

  void store(Digest key, std::uint64_t value) {
    auto& slots = sets_[key.low % kSets].slots;
    // The victim depends on what the set holds, so that two live keys do not evict each other for ever.
    std::uint64_t mix = key.high;
    Slot* free = nullptr;
    for (Slot& slot : slots) {
      const std::uint64_t seal = std::atomic_ref(slot.seal).load(std::memory_order_relaxed);
      if (seal == 0) free = &slot;
      mix += seal;
    }
    Slot& target = free != nullptr ? *free : slots[mix % kWays];
    std::atomic_ref(target.value).store(value, std::memory_order_relaxed);
    std::atomic_ref(target.seal).store(key.high ^ value, std::memory_order_relaxed);
  }

 private:
  /// `seal` is the key XOR the value, so halves of two racing writes match no key.
  struct Slot {
    std::uint64_t seal;
    std::uint64_t value;
  };
  struct alignas(64) Set {
    std::array<Slot, kWays> slots;
  };

  std::array<Set, kSets> sets_;
};

}  // namespace holdfast::tokens
