#pragma once

#include <span>
#include <string_view>

#include "bench/upstream/turn.hpp"

namespace holdfast::bench {

/// One way for a model or its server to behave.
struct Scenario {
  std::string_view name;
  std::string_view description;
  Wire (*play)(const Turn& turn);
};

std::span<const Scenario> scenarios();

/// The scenario named `model`. Any other name, such as a real model's, behaves well.
const Scenario& scenario_for(std::string_view model);

}  // namespace holdfast::bench
