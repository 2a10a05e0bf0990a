#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/buffer.hpp"

namespace holdfast::http {

/// `lower` must be in lower case.
constexpr bool equals_ignoring_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower,
                            [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a | 0x20 : a) == b; });
}

/// The header fields of a received message. Its memory is reused for the next one.
class Fields {
 public:
  struct Field {
    std::string_view name;
    std::string_view value;
  };

  void add(std::string_view name, std::string_view value) {
    places_.push_back({static_cast<std::uint32_t>(bytes_.size()), static_cast<std::uint32_t>(name.size()),
                       static_cast<std::uint32_t>(value.size())});
    bytes_.append(name, value);
  }
  void clear() {
    places_.clear();
    bytes_.clear();
  }

  [[nodiscard]] std::size_t size() const { return places_.size(); }
  [[nodiscard]] Field operator[](std::size_t index) const {
    const Place place = places_[index];
    const char* name = bytes_.view().data() + place.offset;
    return {{name, place.name_size}, {name + place.name_size, place.value_size}};
  }

  /// The first field with this name, which must be in lower case.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const {
    for (std::size_t index = 0; index < size(); ++index) {
      if (const Field field = (*this)[index]; equals_ignoring_case(field.name, name)) return field.value;
    }
    return std::nullopt;
  }

 private:
  struct Place {
    std::uint32_t offset;
    std::uint32_t name_size;
    std::uint32_t value_size;
  };

  std::vector<Place> places_;
  Buffer bytes_;
};

/// Appends a header line. Bytes of `value` outside printable ASCII are percent-encoded, so it stays a value.
void append_field(Buffer& lines, std::string_view name, std::string_view value);
void append_field(Buffer& lines, std::string_view name, std::uint64_t value);

}  // namespace holdfast::http
