#pragma once

#include "core/failure.hpp"

namespace holdfast {

/// What an upstream's error comes to. `status` is the one it had or implied, or 0, and `worded` holds its
/// message, code, type and param.
Cause cause_of(int status, const Failure& worded);

}  // namespace holdfast
