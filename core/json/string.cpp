#include "core/json/string.hpp"

#include <utility>

#include <rapidjson/encodings.h>

#include "core/json/lexical.hpp"

namespace holdfast::json {
namespace {

constexpr char32_t kReplacement = 0xfffd;

struct Cursor {
  using Ch = char;
  void Put(char c) { *next++ = c; }  // NOLINT(readability-identifier-naming): RapidJSON's stream concept
  char* next;
};

char simple_escape(char letter) {
  switch (letter) {
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    default: return letter;
  }
}

/// Decodes `rest`, which follows the high surrogate `open` unless that is 0. Returns the one left open.
char32_t decode_run(std::string_view rest, char32_t open, Buffer& out) {
  char* const start = out.prepare(rest.size() + 4).data();
  Cursor cursor{start};
  while (!rest.empty()) {
    const char32_t unit = rest[0] == '\\' && rest[1] == 'u' ? unicode_escape(rest).value_or(0) : 0;
    const char32_t high = std::exchange(open, 0);
    if (high != 0 && !is_low_surrogate(unit)) rapidjson::UTF8<>::Encode(cursor, kReplacement);

    if (rest[0] != '\\') {
      const std::size_t plain = rest.copy(cursor.next, rest.find('\\'));
      cursor.next += plain;
      rest.remove_prefix(plain);
    } else if (rest[1] != 'u') {
      cursor.Put(simple_escape(rest[1]));
      rest.remove_prefix(2);
    } else {
      if (is_high_surrogate(unit)) {
        open = unit;
      } else if (!is_low_surrogate(unit)) {
        rapidjson::UTF8<>::Encode(cursor, unit);
      } else {
        const char32_t joined = 0x10000 + ((high - 0xd800) << 10U) + (unit - 0xdc00);
        rapidjson::UTF8<>::Encode(cursor, high != 0 ? joined : kReplacement);
      }
      rest.remove_prefix(kUnicodeEscapeSize);
    }
  }
  out.commit(cursor.next - start);
  return open;
}

}  // namespace

void String::decode_to(Buffer& out) const {
  if (decode_run(escaped_, 0, out) != 0) out.append("\uFFFD");
}

std::string_view String::decode(Buffer& scratch) const {
  if (!has_escapes()) return escaped_;
  scratch.clear();
  decode_to(scratch);
  return scratch.view();
}

std::string String::str() const {
  Buffer scratch;
  return std::string(decode(scratch));
}

bool String::operator==(const String& other) const {
  return escaped_ == other.escaped_ || ((has_escapes() || other.has_escapes()) && str() == other.str());
}

std::string_view PieceDecoder::decode(String piece, Buffer& scratch) {
  if (open_surrogate_ == 0 && !piece.has_escapes()) return piece.escaped();
  scratch.clear();
  open_surrogate_ = decode_run(piece.escaped(), open_surrogate_, scratch);
  return scratch.view();
}

}  // namespace holdfast::json
