#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "proxy/http/loop.hpp"

namespace holdfast::bench {

struct LoadOptions {
  std::string url;
  std::string ca_file;
  std::string key_variable;
  std::string api = "chat";
  std::string model;
  std::string body_file;
  bool stream = true;
  std::size_t prompt_tokens = 100;
  std::uint64_t max_tokens = 200;
  std::optional<std::size_t> concurrency;
  double rate = 0;
  std::optional<std::uint64_t> count;
  http::Clock::duration duration{};  ///< zero: until `count`, or without one ten seconds
  http::Clock::duration timeout = std::chrono::seconds(120);
  std::string json_file;
};

/// False if any request failed, or the run was interrupted.
bool run_load(const LoadOptions& options);

}  // namespace holdfast::bench
