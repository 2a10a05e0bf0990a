#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/compare/command.hpp"

namespace holdfast::bench {

/// One timed window of one proxy.
struct Round {
  std::uint64_t requests = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  double median_ms = 0;  ///< of a whole request
  double p99_ms = 0;
};

/// One proxy, or one pair of APIs, under one workload.
struct Series {
  std::string name;
  std::size_t request_bytes = 0;
  std::vector<Round> rounds;
};

struct Comparison {
  std::string_view workload;
  double rate = 0;  ///< that was offered, if it was fixed
  /// The first is the baseline. Rounds with the same index ran back to back.
  std::vector<Series> series;
};

std::string table_of(std::span<const Comparison> comparisons, const CompareOptions& options, bool own_core);
std::string json_of(std::span<const Comparison> comparisons, const CompareOptions& options, bool own_core);

}  // namespace holdfast::bench
