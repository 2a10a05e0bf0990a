#pragma once

#include "core/event.hpp"
#include "core/json/writer.hpp"

namespace holdfast::messages {

/// Anthropic's counts, in which the input excludes what the cache served or took.
class UsageReader {
 public:
  /// Counts are running totals, and one that is not repeated keeps its value.
  void read_input(json::Value usage);
  void read_output(json::Value usage);

  [[nodiscard]] Usage usage() const;

 private:
  std::uint64_t uncached_ = 0;
  Usage read_;
};

/// Writes the `usage` member, with whatever else its source says. A `receipt` goes into
/// `output_tokens_details`, the only object that the SDK always copies whole from the end of a stream.
void write_usage(json::Writer& out, const Usage& usage, std::string_view receipt = {});

}  // namespace holdfast::messages
