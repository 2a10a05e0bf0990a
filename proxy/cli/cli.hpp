#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "proxy/config/error.hpp"

namespace holdfast::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kUsageError = 2;

/// What a command takes from the process around it.
struct Console {
  Environment environment;
  std::istream& in;
  std::ostream& out;
  std::ostream& err;
};

/// Runs `holdfast` with the arguments that follow its name, and returns the exit status.
int run(std::vector<std::string> arguments, const Console& console);

}  // namespace holdfast::cli
