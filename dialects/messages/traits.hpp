#pragma once

#include <cstdint>

#include "dialects/dialect.hpp"

namespace holdfast::messages {

/// What a model takes on the Messages API. The defaults are what any server of that API can be sent.
struct Traits {
  enum class Thinking : std::uint8_t { none, budget, adaptive };

  Thinking thinking = Thinking::budget;
  bool thinks_unasked = false;
  bool always_thinks = false;
  bool has_xhigh_effort = false;
  bool takes_sampling = true;
  bool takes_schemas = false;  ///< `output_config.format` and strict tools
  bool takes_system_role = false;
  std::int64_t default_max_tokens = 8'192;
};

/// Goes by the version in a Claude model's name, so that a new model is treated as the latest known one.
Traits traits_of(const Target& target);

}  // namespace holdfast::messages
