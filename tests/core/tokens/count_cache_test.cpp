#include "core/tokens/count_cache.hpp"

#include <memory>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

namespace holdfast::tokens {
namespace {

/// Keys that all fall into one set.
Digest crowded_key(std::uint64_t number) {
  return {.low = 0, .high = keyed_hash(std::to_string(number)).high};
}

TEST(CountCache, KeepsASetFullAndThenEvicts) {
  const auto cache = std::make_unique<CountCache>();
  const auto held = [&](std::uint64_t keys) {
    std::size_t found = 0;
    for (std::uint64_t i = 0; i < keys; ++i) found += cache->find(crowded_key(i)) == i ? 1 : 0;
    return found;
  };
  EXPECT_EQ(cache->find(crowded_key(0)), std::nullopt);
  for (std::uint64_t i = 0; i < 100; ++i) {
    cache->store(crowded_key(i), i);
    EXPECT_EQ(cache->find(crowded_key(i)), i);
    EXPECT_EQ(held(i + 1), std::min<std::size_t>(i + 1, CountCache::kWays));
  }
}

TEST(CountCache, RacingThreadsNeverReadAnotherKeysValue) {
  const auto cache = std::make_unique<CountCache>();
  std::vector<Digest> keys(16);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = crowded_key(i);
  const auto churn = [&](std::size_t stride) {
    for (std::size_t step = 0; step < 200'000; ++step) {
      const std::size_t i = step * stride % keys.size();
      ASSERT_EQ(cache->find(keys[i]).value_or(i), i);
      cache->store(keys[i], i);
    }
  };
  const std::jthread first(churn, 1);
  const std::jthread second(churn, 3);
}

}  // namespace
}  // namespace holdfast::tokens
