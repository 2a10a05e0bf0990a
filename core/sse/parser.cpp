#include "core/sse/parser.hpp"

#include <algorithm>
#include <utility>

namespace holdfast::sse {

void Parser::feed(PaddedView bytes) {
  input_ = bytes.text;
  position_ = 0;
  next_cr_ = input_.find('\r');
  next_lf_ = input_.find('\n');
}

std::optional<Frame> Parser::next() {
  while (const std::optional<std::string_view> line = next_line()) {
    if (!line->empty()) {
      read_field(*line);
    } else if (const std::optional<Frame> frame = dispatch()) {
      return frame;
    }
  }
  return std::nullopt;
}

std::optional<Frame> Parser::finish() {
  if (!line_is_whole_ && !line_.empty()) read_field(line_.view());
  line_is_whole_ = true;
  return dispatch();
}

std::optional<std::string_view> Parser::next_line() {
  if (line_is_whole_) {
    keep_data();
    line_.clear();
    line_is_whole_ = false;
  }
  if (after_cr_ && position_ < input_.size()) {
    after_cr_ = false;
    if (input_[position_] == '\n') ++position_;
  }
  const bool blank = position_ < input_.size() && input_[position_] == '\n';
  if (next_lf_ < position_) next_lf_ = blank ? position_ : input_.find('\n', position_);
  if (next_cr_ < position_) next_cr_ = input_.find('\r', position_);

  const std::size_t end = std::min(next_cr_, next_lf_);
  if (end == std::string_view::npos) {
    keep_data();
    if (position_ < input_.size()) line_.append(input_.substr(position_));
    position_ = input_.size();
    return std::nullopt;
  }
  const std::string_view line(input_.data() + position_, end - position_);
  position_ = end + 1;
  after_cr_ = end == next_cr_;
  if (line_.empty()) return line;
  line_.append(line);
  line_is_whole_ = true;
  return line_.view();
}

void Parser::read_field(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (std::exchange(at_start_, false) && line.starts_with(kByteOrderMark))
    line.remove_prefix(kByteOrderMark.size());
  const auto take = [&line](std::string_view field) {
    if (!line.starts_with(field)) return false;
    line.remove_prefix(field.size());
    if (line.starts_with(' ')) line.remove_prefix(1);
    return true;
  };
  if (take("data:")) {
    if (event_data_) {
      keep_data();
      data_.append('\n', line);
      line = data_.view();
    }
    event_data_ = line;
  } else if (take("event:")) {
    is_error_ = line == "error";
  }
}

void Parser::keep_data() {
  if (!event_data_ || event_data_->data() == data_.data()) return;
  data_.assign(*event_data_);
  event_data_ = data_.view();
}

std::optional<Frame> Parser::dispatch() {
  const std::optional<std::string_view> data = std::exchange(event_data_, std::nullopt);
  const bool is_error = std::exchange(is_error_, false);
  data_.clear();  // its bytes stay until the next event is read
  if (!data || data->empty()) return std::nullopt;
  return Frame{{*data}, is_error};
}

}  // namespace holdfast::sse
