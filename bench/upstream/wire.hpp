#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proxy/http/loop.hpp"

namespace holdfast::bench {

/// An HTTP reply, byte for byte.
struct Wire {
  struct Chunk {
    std::string bytes;
    /// After the chunk before. Those without a delay between them leave in one write.
    http::Clock::duration delay{};
  };
  enum class Framing : std::uint8_t {
    sized,    ///< one body with a Content-Length, sent after all the delays
    chunked,  ///< the head leaves with the first chunk, which may be empty
    aborted,  ///< chunked, but the connection closes in place of the last chunk
  };

  static Wire json(std::string body, int status = 200);
  /// Each text is one HTTP chunk, sent as it is.
  static Wire events(const std::vector<std::string>& chunks, http::Clock::duration interval = {});

  int status = 200;
  std::string fields;  ///< header lines, each with its CRLF
  std::vector<Chunk> chunks;
  Framing framing = Framing::chunked;
};

inline Wire Wire::json(std::string body, int status) {
  return {status, "Content-Type: application/json\r\n", {{std::move(body)}}, Framing::sized};
}

inline Wire Wire::events(const std::vector<std::string>& chunks, http::Clock::duration interval) {
  Wire wire{.fields = "Content-Type: text/event-stream; charset=utf-8\r\n"};
  for (const std::string& bytes : chunks) wire.chunks.push_back({bytes, interval});
  return wire;
}

}  // namespace holdfast::bench
