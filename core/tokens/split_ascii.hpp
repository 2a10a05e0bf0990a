#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tokens/split.hpp"

namespace holdfast::tokens {

inline constexpr std::size_t kWindow = 64;

struct WindowCuts {
  std::uint64_t cuts = 0;  ///< a bit for each offset after 0 at which a piece starts, up to some offset
  bool stuck = false;      ///< the piece at the last cut needs the general matcher
};

/// Splits the `kWindow` bytes at `at`, where a piece starts, all at once. Goes no further than it is sure:
/// it stops before anything but ASCII, before a contraction, and before the piece that the window cuts off.
WindowCuts split_ascii(Pattern pattern, const char* at);

}  // namespace holdfast::tokens
