#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/request.hpp"

/// Some APIs ask for reasoning with a word and others with a number of tokens. One table converts both ways.
namespace holdfast {

/// none, minimal, low, medium, high, xhigh or max; empty if the request does not say.
std::string_view reasoning_effort(const Settings& settings);

/// 0 turns reasoning off. Nothing if the request does not say.
std::optional<std::int64_t> reasoning_budget(const Settings& settings);

}  // namespace holdfast
