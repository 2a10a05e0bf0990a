#pragma once

#include <cstddef>
#include <string_view>

#include "bench/client/api.hpp"
#include "core/json/document.hpp"
#include "core/sse/parser.hpp"

namespace holdfast::bench {

/// Makes a transcript of one reply, streamed or not, as its bytes arrive.
class ReplyReader {
 public:
  /// `document` is scratch space, which readers may share.
  ReplyReader(const ClientApi& api, std::string_view content_type, json::Document& document)
      : api_(api), document_(document), streamed_(content_type.starts_with("text/event-stream")) {}

  /// Returns how many events with output ended in `bytes`.
  std::size_t feed(PaddedView bytes);
  /// What is not JSON gives the error `not_json`, and a reply of over 64 MiB `too_long`.
  Transcript& finish();

 private:
  bool read(PaddedView data);

  const ClientApi& api_;
  json::Document& document_;
  bool streamed_;
  std::size_t size_ = 0;
  sse::Parser events_;
  Buffer body_;
  Transcript transcript_;
};

}  // namespace holdfast::bench
