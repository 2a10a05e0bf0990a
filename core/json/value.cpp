#include "core/json/value.hpp"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

namespace holdfast::json {

std::optional<std::int64_t> Value::integer() const {
  if (!is_number()) return std::nullopt;
  std::int64_t whole = 0;
  const auto [end, error] = std::from_chars(raw().begin(), raw().end(), whole);
  if (error == std::errc() && end == raw().end()) return whole;

  constexpr double kLargestExact = 0x1p53;
  const double number = real().value_or(0);
  if (std::abs(number) > kLargestExact || std::trunc(number) != number) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

std::optional<double> Value::real() const {
  if (!is_number()) return std::nullopt;
  double number = 0;
  if (std::from_chars(raw().begin(), raw().end(), number).ec == std::errc()) return number;
  // Out of range: from_chars does not say in which direction.
  return std::strtod(std::string(raw()).c_str(), nullptr);
}

std::size_t Value::count() const {
  return is_object() ? std::ranges::distance(members()) : std::ranges::distance(elements());
}

Value Value::at(std::size_t index) const {
  for (const Value element : elements()) {
    if (index-- == 0) return element;
  }
  return {};
}

}  // namespace holdfast::json
