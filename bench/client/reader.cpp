#include "bench/client/reader.hpp"

namespace holdfast::bench {
namespace {

constexpr std::size_t kMaxReplyBytes = std::size_t{64} << 20U;

}  // namespace

std::size_t ReplyReader::feed(PaddedView bytes) {
  size_ += bytes.text.size();
  if (size_ > kMaxReplyBytes) return 0;
  if (!streamed_) {
    body_.append(bytes.text);
    return 0;
  }
  std::size_t outputs = 0;
  events_.feed(bytes);
  while (const std::optional<sse::Frame> frame = events_.next()) outputs += read(frame->data) ? 1 : 0;
  return outputs;
}

Transcript& ReplyReader::finish() {
  if (size_ > kMaxReplyBytes) {
    transcript_.error = "too_long";
  } else if (!streamed_) {
    read(body_.padded());
    transcript_.terminated = true;
  } else if (const std::optional<sse::Frame> frame = events_.finish()) {
    read(frame->data);
  }
  return transcript_;
}

bool ReplyReader::read(PaddedView data) {
  if (data.text == "[DONE]") {
    transcript_.terminated = true;
    return false;
  }
  const auto message = document_.parse(data);
  if (!message) transcript_.error = "not_json";
  return message && api_.read(*message, transcript_);
}

}  // namespace holdfast::bench
