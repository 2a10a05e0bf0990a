#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "bench/client/api.hpp"
#include "proxy/http/loop.hpp"

namespace holdfast::bench {

inline constexpr std::size_t kAnswerTokens = 200;

struct Workload {
  std::string_view name;
  Question (*question)();  ///< all but the model and the new turn
  bool stream = false;
  std::size_t new_tokens = 0;
  std::size_t concurrency = 64;
  double rate = 0;
  http::Clock::duration interval{};  ///< between tokens
};

std::span<const Workload> workloads();

/// What is wrong with an answer to a workload; empty if it is a whole ticket of the right length.
std::string fault_in_answer(const Transcript& transcript);
/// What is wrong with Holdfast's receipt; empty if it shows that the input and the answer were checked.
std::string fault_in_receipt(const Transcript& transcript);

}  // namespace holdfast::bench
