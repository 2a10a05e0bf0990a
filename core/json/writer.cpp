#include "core/json/writer.hpp"

#include <algorithm>
#include <cmath>

#include <rapidjson/memorystream.h>
#include <rapidjson/writer.h>

#include "core/json/lexical.hpp"

namespace holdfast::json {
namespace {

// NOLINTBEGIN(readability-identifier-naming): RapidJSON's stream concept
struct BufferStream {
  using Ch = char;
  void Put(char c) const { out.append(c); }
  void Flush() const {}
  Buffer& out;
};
// NOLINTEND(readability-identifier-naming)

bool is_plain(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
}

Buffer replace_invalid_utf8(std::string_view text) {
  Buffer valid;
  while (!text.empty()) {
    rapidjson::MemoryStream source(text.data(), text.size());
    unsigned code_point = 0;
    const bool decoded = rapidjson::UTF8<>::Decode(source, &code_point);
    valid.append(decoded ? text.substr(0, source.Tell()) : "\uFFFD");
    text.remove_prefix(decoded ? source.Tell() : 1);
  }
  return valid;
}

void write_quoted(Buffer& out, std::string_view text) {
  if (is_plain(text)) {
    out.append('"', text, '"');
  } else if (is_utf8(text)) {
    BufferStream stream{out};
    rapidjson::Writer<BufferStream>(stream).String(text.data(),
                                                   static_cast<rapidjson::SizeType>(text.size()));
  } else {
    write_quoted(out, replace_invalid_utf8(text).view());
  }
}

}  // namespace

void escape_to(Buffer& out, std::string_view text) {
  Buffer quoted;
  write_quoted(quoted, text);
  out.append(quoted.view().substr(1, quoted.size() - 2));
}

Writer& Writer::value(std::string_view text) {
  separate();
  write_quoted(out_, text);
  return *this;
}

Writer& Writer::value(double number) {
  if (!std::isfinite(number)) return value(nullptr);
  separate();
  BufferStream stream{out_};
  rapidjson::Writer<BufferStream>(stream).Double(number);
  return *this;
}

}  // namespace holdfast::json
