#include "proxy/http/inflater.hpp"

#include <new>

namespace holdfast::http {

Inflater::Inflater() {
  constexpr int kAcceptGzipOrZlibHeader = 32;
  if (inflateInit2(&stream_, MAX_WBITS + kAcceptGzipOrZlibHeader) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() {
  inflateEnd(&stream_);
}

void Inflater::feed(std::string_view compressed) {
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(compressed.data()));
  stream_.avail_in = static_cast<uInt>(compressed.size());
}

std::optional<PaddedView> Inflater::next() {
  piece_.clear();
  const std::span<char> room = piece_.prepare(std::size_t{32} << 10U);
  stream_.next_out = reinterpret_cast<Bytef*>(room.data());
  stream_.avail_out = static_cast<uInt>(room.size());
  int result = inflate(&stream_, Z_SYNC_FLUSH);
  // A gzip body may be several members in a row.
  while (result == Z_STREAM_END && inflateReset(&stream_) == Z_OK && stream_.avail_in != 0) {
    result = inflate(&stream_, Z_SYNC_FLUSH);
  }
  if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) return std::nullopt;
  piece_.commit(room.size() - stream_.avail_out);
  return piece_.padded();
}

}  // namespace holdfast::http
