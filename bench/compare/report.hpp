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

/// Rounds with the same index ran back to back.
struct Comparison {
  std::string_view workload;
  std::size_t request_bytes = 0;
  double rate = 0;  ///< that was offered, if it was fixed
  std::vector<Round> nginx;
  std::vector<Round> holdfast;
};

std::string table_of(std::span<const Comparison> comparisons, const CompareOptions& options, bool own_core);
std::string json_of(std::span<const Comparison> comparisons, const CompareOptions& options, bool own_core);

}  // namespace holdfast::bench
