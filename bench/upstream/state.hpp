#pragma once

#include <string>
#include <string_view>

#include "bench/upstream/api.hpp"

/// The opaque record of its reasoning that a provider hands out. As with a real one, only the issuer can
/// tell whether it came back unaltered.
namespace holdfast::bench {

/// `covered` is text that must come back with it.
std::string issue_state(const Prompt& prompt, Random& random, std::string_view covered = {});

bool is_genuine(const Prompt::State& state, const Prompt& prompt);

}  // namespace holdfast::bench
