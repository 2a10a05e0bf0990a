#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "core/buffer.hpp"

namespace holdfast::sse {

struct Frame {
  PaddedView data;
  bool is_error = false;  ///< the event's name is `error`
};

/// Splits a stream of server-sent events. An event that lies whole in one read is not copied, and no byte
/// is searched twice.
class Parser {
 public:
  /// `bytes` must stay valid until `next` has returned nothing.
  void feed(PaddedView bytes);
  /// The next whole event, valid until the next call.
  std::optional<Frame> next();
  /// At the end of the stream: the event that lacks only its blank line, or that was cut off.
  std::optional<Frame> finish();

  /// The size of the unfinished event. The caller bounds it.
  [[nodiscard]] std::size_t pending_bytes() const { return line_.size() + data_.size(); }

 private:
  std::optional<std::string_view> next_line();
  void read_field(std::string_view line);
  void keep_data();
  std::optional<Frame> dispatch();

  std::string_view input_;
  std::size_t position_ = 0;
  std::size_t next_cr_ = 0;  ///< where each line end next occurs, if that is past `position_`
  std::size_t next_lf_ = 0;
  Buffer line_;  ///< a line that a read cut in two
  Buffer data_;  ///< data that outlived its read, or has several lines
  std::optional<std::string_view> event_data_;
  bool line_is_whole_ = false;
  bool after_cr_ = false;
  bool at_start_ = true;
  bool is_error_ = false;
};

}  // namespace holdfast::sse
