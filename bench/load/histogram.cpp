#include "bench/load/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace holdfast::bench {
namespace {

/// Each power of two is cut into 2^kBits buckets.
constexpr unsigned kBits = 7;

std::size_t bucket_of(std::uint64_t value) {
  const std::uint64_t shift = std::bit_width(value >> (kBits + 1));
  return (shift << kBits) + (value >> shift);
}

std::uint64_t top_of(std::size_t bucket) {
  const std::uint64_t shift = std::max<std::uint64_t>(bucket >> kBits, 1) - 1;
  return ((bucket - (shift << kBits) + 1) << shift) - 1;
}

}  // namespace

void Histogram::add(Duration duration, std::uint64_t times) {
  const std::size_t bucket = bucket_of(std::max(duration, Duration()).count());
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  buckets_[bucket] += times;
  count_ += times;
  longest_ = std::max(longest_, duration);
}

Histogram::Duration Histogram::percentile(double percent) const {
  const auto rank = static_cast<std::uint64_t>(std::ceil(static_cast<double>(count_) * percent / 100));
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (seen >= rank && seen != 0) return std::min(Duration(top_of(bucket)), longest_);
  }
  return longest_;
}

}  // namespace holdfast::bench
