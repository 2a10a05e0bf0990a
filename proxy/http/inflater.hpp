#pragma once

#include <optional>
#include <string_view>

#include <zlib.h>

#include "core/buffer.hpp"

namespace holdfast::http {

/// Decompresses one gzip or deflate body as it arrives.
class Inflater {
 public:
  Inflater();
  ~Inflater();
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  /// `compressed` must stay valid until `next` has returned an empty piece.
  void feed(std::string_view compressed);
  /// The next piece, which is of bounded size. Empty once the input is used up; nothing if it is corrupt.
  std::optional<PaddedView> next();

 private:
  z_stream stream_{};
  Buffer piece_;
};

}  // namespace holdfast::http
