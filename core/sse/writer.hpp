#pragma once

#include <algorithm>
#include <string_view>

#include "core/buffer.hpp"
#include "core/json/writer.hpp"

namespace holdfast::sse {

inline constexpr std::string_view kDone = "data: [DONE]\n\n";

/// Writes one event whose data is a JSON object. The event ends when this goes out of scope.
class EventWriter : public json::Writer {
 public:
  /// `name` may be empty.
  EventWriter(Buffer& out, std::string_view name) : Writer(out) {
    if (!name.empty()) out.append("event: ", name, '\n');
    out.append("data: {");
    start_ = out.size();
  }
  EventWriter(const EventWriter&) = delete;
  EventWriter& operator=(const EventWriter&) = delete;

  ~EventWriter() {
    // Spliced JSON may be laid out over several lines. Its line ends are all white space.
    Buffer& out = buffer();
    const std::string_view data = out.view().substr(start_);
    if (data.contains('\n') || data.contains('\r')) {
      std::replace_if(
          out.data() + start_, out.data() + out.size(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
    }
    out.append("}\n\n");
  }

 private:
  std::size_t start_ = 0;
};

}  // namespace holdfast::sse
