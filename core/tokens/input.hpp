#pragma once

#include <cstdint>

#include "core/request.hpp"
#include "core/tokens/count.hpp"

namespace holdfast::tokens {

/// Models whose prompts are laid out alike. `other` is counted as `gpt_4` is.
enum class Family : std::uint8_t { other, gpt_4, o_series, gpt_5 };

/// How to count for one model.
struct Rules {
  Encoding encoding = Encoding::o200k_base;
  bool exact = false;  ///< `encoding` is the model's own tokenizer; otherwise it stands in for it
  Family family = Family::other;

  bool operator==(const Rules&) const = default;
};

struct InputCount {
  std::uint64_t tokens = 0;  ///< the best estimate
  /// The provider counts at least this much. Leaves out media, replayed reasoning and deferred tools.
  std::uint64_t lower_bound = 0;
  /// The same without tools, calls and the output schema, which a chat template may leave out.
  std::uint64_t text_lower_bound = 0;
  bool exact = false;  ///< `tokens` is expected to match the provider's count
};

/// The size of the prompt that `request` becomes when sent on `upstream_api`. Any thread may call it. Long
/// texts, tools and schemas that were counted before cost only a hash of their bytes.
InputCount count_input(const Request& request, const Rules& rules, Api upstream_api);

}  // namespace holdfast::tokens
