#include "proxy/http/fields.hpp"

#include <fmt/format.h>

namespace holdfast::http {

void append_field(Buffer& lines, std::string_view name, std::string_view value) {
  const auto printable = [](char c) { return c >= ' ' && c <= '~'; };
  if (std::ranges::all_of(value, printable)) return lines.append(name, ": ", value, "\r\n");
  lines.append(name, ": ");
  for (const char c : value) {
    printable(c) ? lines.append(c) : lines.append(fmt::format("%{:02X}", static_cast<unsigned char>(c)));
  }
  lines.append("\r\n");
}

void append_field(Buffer& lines, std::string_view name, std::uint64_t value) {
  const fmt::format_int digits(value);
  lines.append(name, ": ", std::string_view(digits.data(), digits.size()), "\r\n");
}

}  // namespace holdfast::http
