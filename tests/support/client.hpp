#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bench/blocking_client.hpp"

namespace holdfast::test {

using Client = bench::BlockingClient;
using bench::Response;

/// The text of each `data:` line of a stream, `[DONE]` included.
std::vector<std::string> data_lines(std::string_view stream);

}  // namespace holdfast::test
