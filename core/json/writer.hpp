#pragma once

#include <charconv>
#include <concepts>
#include <cstddef>
#include <string_view>

#include "core/buffer.hpp"
#include "core/json/value.hpp"

namespace holdfast::json {

/// Text that is already a JSON value.
struct Raw {
  std::string_view text;
};

/// Appends `text` as the inside of a JSON string. Bytes that are not UTF-8 become U+FFFD.
void escape_to(Buffer& out, std::string_view text);

/// Appends JSON to a buffer, placing the commas. It keeps no state but the buffer, so fragments that were
/// written earlier or came from a peer can be spliced in anywhere.
class Writer {
 public:
  explicit Writer(Buffer& out) : out_(out) {}

  Writer& object() { return token('{'); }
  Writer& array() { return token('['); }
  Writer& object(std::string_view name) { return token('"', name, "\":{"); }
  Writer& array(std::string_view name) { return token('"', name, "\":["); }
  Writer& end_object() { return close('}'); }
  Writer& end_array() { return close(']'); }

  /// `name` is one of our own and needs no escaping. For any other, use `text_key`.
  Writer& key(std::string_view name) { return token('"', name, "\":"); }
  Writer& text_key(std::string_view name) { return value(name).close(':'); }

  Writer& value(std::string_view text);
  Writer& value(double number);
  Writer& value(const char* text) { return value(std::string_view(text)); }
  Writer& value(String text) { return token('"', text.escaped(), '"'); }
  Writer& value(Raw raw) { return token(raw.text); }
  Writer& value(std::nullptr_t) { return token("null"); }
  /// A missing value is written as null.
  Writer& value(Value source) { return source.exists() ? token(source.raw()) : value(nullptr); }
  Writer& value(std::same_as<bool> auto flag) { return flag ? token("true") : token("false"); }

  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Writer& value(Integer number) {
    separate();
    const std::span<char> room = out_.prepare(kLongestInteger);
    out_.commit(std::to_chars(room.data(), room.data() + kLongestInteger, number).ptr - room.data());
    return *this;
  }

  template <class T>
  [[gnu::always_inline]] Writer& field(std::string_view name, const T& content) {
    return key(name).value(content);
  }
  Writer& field_if_set(std::string_view name, Value source) {
    return source.is_set() ? field(name, source) : *this;
  }
  Writer& field_if_set(std::string_view name, String text) {
    return text.empty() ? *this : field(name, text);
  }

  /// Splices in comma-separated members or elements, of which there may be none.
  Writer& splice(std::string_view list) { return list.empty() ? *this : token(list); }

  [[nodiscard]] Buffer& buffer() { return out_; }

 private:
  static constexpr std::size_t kLongestInteger = 20;

  /// No value ends in any of these, so they mark a place where no comma belongs.
  void separate() {
    if (out_.empty()) return;
    const char last = out_.back();
    if (last != ':' && last != '{' && last != '[' && last != ' ' && last != '\n') out_.append(',');
  }
  template <class... Pieces>
  [[gnu::always_inline]] Writer& token(const Pieces&... pieces) {
    separate();
    out_.append(pieces...);
    return *this;
  }
  Writer& close(char bracket) {
    out_.append(bracket);
    return *this;
  }

  Buffer& out_;
};

}  // namespace holdfast::json
