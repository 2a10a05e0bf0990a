#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace holdfast::bench {

/// Durations, kept to within 1% in a few kilobytes however many there are.
class Histogram {
 public:
  using Duration = std::chrono::nanoseconds;

  void add(Duration duration, std::uint64_t times = 1);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  /// The least duration that `percent` of the samples do not exceed; zero if there are none.
  [[nodiscard]] Duration percentile(double percent) const;

 private:
  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
  Duration longest_{};
};

}  // namespace holdfast::bench
