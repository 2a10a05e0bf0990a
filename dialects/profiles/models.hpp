#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/tokens/input.hpp"
#include "dialects/profiles/kind.hpp"

namespace holdfast {

/// USD per million tokens, at the standard tier and below any long-context surcharge.
struct Price {
  double input = 0;
  double output = 0;
  std::optional<double> cache_read;
  std::optional<double> cache_write;

  bool operator==(const Price&) const = default;
};

struct ModelFacts {
  std::optional<std::uint64_t> context_window;    ///< input and output together
  std::optional<std::uint64_t> max_input_tokens;  ///< only where it is less than the window
  std::optional<std::uint64_t> max_output_tokens;
  std::optional<Price> price;
  tokens::Rules counting;
};

/// What the built-in table knows of `model` on this kind of server. For any other model there are no limits
/// and no price, and tokens are still counted. Takes a search of the table: ask once per link.
ModelFacts model_facts(Kind kind, std::string_view model);

/// The models in the table, as this kind of server names them.
std::vector<std::string> known_models(Kind kind);

}  // namespace holdfast
