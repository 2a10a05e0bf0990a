#include "core/schema/decimal.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include <boost/multiprecision/cpp_int.hpp>

#include "core/buffer.hpp"
#include "core/json/lexical.hpp"

namespace holdfast::schema {
namespace {

constexpr std::int64_t kLargestExponent = 100'000'000'000'000'000;

std::int64_t read_exponent(std::string_view text) {
  std::int64_t exponent = 0;
  for (const char c : text) {
    if (json::is_digit(c)) exponent = std::min((exponent * 10) + (c - '0'), kLargestExponent);
  }
  return text.starts_with('-') ? -exponent : exponent;
}

/// Whether `divisor` divides `digits` followed by `zeros` noughts.
template <class Integer>
bool divides(std::string_view divisor, std::string_view digits, std::int64_t zeros) {
  Integer modulus = 0;
  for (const char c : divisor) {
    if (c != '.') modulus = (modulus * 10U) + static_cast<unsigned>(c - '0');
  }
  Integer rest = 0;
  for (const char c : digits) {
    if (c != '.') rest = ((rest * 10U) + static_cast<unsigned>(c - '0')) % modulus;
  }
  for (; zeros > 0 && rest != 0; --zeros) rest = (rest * 10U) % modulus;
  return rest == 0;
}

}  // namespace

Decimal::Decimal(std::string_view text) : text_(text) {
  const char* first = nullptr;
  const char* last = nullptr;
  const char* point = nullptr;
  const char* at = text.begin();
  for (; at != text.end() && *at <= '9'; ++at) {
    if (*at > '0') {
      if (first == nullptr) first = at;
      last = at;
    } else if (*at == '.') {
      point = at;
    }
  }
  if (first == nullptr) return;
  if (point == nullptr) point = at;
  const std::int64_t exponent = at == text.end() ? 0 : read_exponent({at + 1, text.end()});
  const auto power_of = [&](const char* digit) {
    return exponent + (point - digit) - (digit < point ? 1 : 0);
  };
  digits_ = {first, last + 1};
  high_ = power_of(first) + 1;
  low_ = power_of(last);
  sign_ = text.front() == '-' ? -1 : 1;
}

bool Decimal::is_multiple_of(const Decimal& divisor) const {
  if (sign_ == 0) return true;
  if (low_ < divisor.low_) return false;
  // Noughts bring only twos and fives, and the divisor has fewer than four of either for each digit.
  const std::int64_t zeros = std::min(low_ - divisor.low_, 4 * divisor.significant_digits());
  if (divisor.significant_digits() < std::numeric_limits<std::uint64_t>::digits10) {
    return divides<std::uint64_t>(divisor.digits_, digits_, zeros);
  }
  using Big =
      boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;
  return divides<Big>(divisor.digits_, digits_, zeros);
}

Digest Decimal::digest() const {
  thread_local Buffer canonical;
  const auto scale = std::bit_cast<std::array<char, sizeof low_>>(low_);
  const std::size_t point = std::min(digits_.find('.'), digits_.size());
  canonical.clear();
  canonical.append(std::string_view(scale.data(), scale.size()), sign_ < 0 ? '-' : '+',
                   digits_.substr(0, point), digits_.substr(std::min(point + 1, digits_.size())));
  return keyed_hash(canonical.view());
}

std::strong_ordering Decimal::operator<=>(const Decimal& other) const {
  if (sign_ != other.sign_) return sign_ <=> other.sign_;
  return sign_ < 0 ? other.compare_magnitude(*this) : compare_magnitude(other);
}

std::strong_ordering Decimal::compare_magnitude(const Decimal& other) const {
  if (high_ != other.high_) return high_ <=> other.high_;
  const char* mine = digits_.begin();
  const char* theirs = other.digits_.begin();
  for (; mine != digits_.end() && theirs != other.digits_.end(); ++mine, ++theirs) {
    if (*mine == '.') ++mine;
    if (*theirs == '.') ++theirs;
    if (*mine != *theirs) return *mine <=> *theirs;
  }
  return significant_digits() <=> other.significant_digits();
}

}  // namespace holdfast::schema
