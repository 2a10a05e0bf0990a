#include "core/schema/format.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <string>

#include <arpa/inet.h>
#include <fmt/core.h>
#include <idn2.h>
#include <re2/re2.h>

#include "core/json/lexical.hpp"

namespace holdfast::schema {
namespace {

using json::is_digit;

constexpr char to_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

constexpr bool is_alphanumeric(char c) {
  return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z');
}

/// In `shape`, 9 stands for a digit, f for a hexadecimal one, and a letter for either case of itself.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape, [](char c, char wanted) {
    if (wanted == 'f') return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'f');
    return wanted == '9' ? is_digit(c) : to_lower(c) == wanted;
  });
}

int two_digits(std::string_view text, std::size_t at) {
  return ((text[at] - '0') * 10) + (text[at + 1] - '0');
}

bool skip_digits(std::string_view& text) {
  const auto count = std::ranges::find_if_not(text, is_digit) - text.begin();
  text.remove_prefix(count);
  return count > 0;
}

bool all_dotted_parts(std::string_view text, bool (*accepts)(std::string_view)) {
  for (std::size_t dot = 0; (dot = text.find('.')) != std::string_view::npos; text.remove_prefix(dot + 1)) {
    if (!accepts(text.substr(0, dot))) return false;
  }
  return accepts(text);
}

// Dates, times and durations: RFC 3339, section 5.6 and appendix A.

bool is_date(std::string_view text) {
  if (!has_shape(text, "9999-99-99")) return false;
  const std::chrono::year year((two_digits(text, 0) * 100) + two_digits(text, 2));
  return (year / two_digits(text, 5) / two_digits(text, 8)).ok();
}

/// The minutes since midnight of "hh:mm".
std::optional<int> minutes_of(std::string_view text) {
  if (!has_shape(text, "99:99") || two_digits(text, 0) > 23 || two_digits(text, 3) > 59) return std::nullopt;
  return (two_digits(text, 0) * 60) + two_digits(text, 3);
}

std::optional<int> utc_offset(std::string_view text) {
  if (has_shape(text, "z")) return 0;
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  const std::optional<int> minutes = minutes_of(text.substr(1));
  return minutes && text.front() == '-' ? -*minutes : minutes;
}

bool is_time(std::string_view text) {
  constexpr int kDay = 24 * 60;
  if (!has_shape(text.substr(0, 8), "99:99:99")) return false;
  const std::optional<int> local = minutes_of(text.substr(0, 5));
  const int second = two_digits(text, 6);
  text.remove_prefix(8);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    if (!skip_digits(text)) return false;
  }
  const std::optional<int> offset = utc_offset(text);
  if (!local || !offset) return false;
  // A leap second falls in the last minute of the UTC day.
  return second < 60 || (second == 60 && (*local - *offset + kDay) % kDay == kDay - 1);
}

bool is_date_time(std::string_view text) {
  return text.size() > 11 && is_date(text.substr(0, 10)) && to_lower(text[10]) == 't' &&
         is_time(text.substr(11));
}

/// Whether `text` is one or more counts whose letters are neighbours in `units`.
bool is_unit_run(std::string_view text, std::string_view units) {
  std::string letters;
  while (letters.size() < units.size() && !text.empty()) {
    if (!skip_digits(text) || text.empty()) return false;
    letters += text.front();
    text.remove_prefix(1);
  }
  return text.empty() && !letters.empty() && units.contains(letters);
}

bool is_duration(std::string_view text) {
  if (!text.starts_with('P')) return false;
  text.remove_prefix(1);
  const std::size_t time = text.find('T');
  if (time == std::string_view::npos) return is_unit_run(text, "YMD") || is_unit_run(text, "W");
  return (time == 0 || is_unit_run(text.substr(0, time), "YMD")) && is_unit_run(text.substr(time + 1), "HMS");
}

template <int kFamily>
bool is_address(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.contains('\0')) return false;
  text.copy(terminated.data(), text.size());
  in6_addr address{};
  return inet_pton(kFamily, terminated.data(), &address) == 1;
}

/// The rules for registering a name are the ones that hold all of IDNA2008's contextual checks.
bool is_a_label(std::string_view label) {
  std::string lower(label);
  std::ranges::transform(lower, lower.begin(), to_lower);
  char* registered = nullptr;
  const int outcome = idn2_register_ul(nullptr, lower.c_str(), &registered, 0);
  idn2_free(registered);
  return outcome == IDN2_OK;
}

bool is_label(std::string_view label) {
  return !label.empty() && label.size() <= 63 && label.front() != '-' && label.back() != '-' &&
         std::ranges::all_of(label, [](char c) { return is_alphanumeric(c) || c == '-'; }) &&
         (!has_shape(label.substr(0, 4), "xn--") || is_a_label(label));
}

bool is_hostname(std::string_view text) {
  return text.size() <= 253 && all_dotted_parts(text, is_label);
}

// Mailboxes: RFC 5321, section 4.1.2.

bool is_atom(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return is_alphanumeric(c) || std::string_view("!#$%&'*+-/=?^_`{|}~").contains(c);
  });
}

bool is_quoted(std::string_view text) {
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') return false;
  bool escaped = false;
  for (const char c : text.substr(1, text.size() - 2)) {
    if (c < ' ' || c > '~' || (c == '"' && !escaped)) return false;
    escaped = c == '\\' && !escaped;
  }
  return !escaped;
}

bool is_mail_domain(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return is_hostname(text);
  text = text.substr(1, text.size() - 2);
  return has_shape(text.substr(0, 5), "ipv6:") ? is_address<AF_INET6>(text.substr(5))
                                               : is_address<AF_INET>(text);
}

bool is_email(std::string_view text) {
  const std::size_t at = text.rfind('@');
  if (at == std::string_view::npos) return false;
  const std::string_view local = text.substr(0, at);
  return (all_dotted_parts(local, is_atom) || is_quoted(local)) && is_mail_domain(text.substr(at + 1));
}

/// RFC 3986, appendix A. Boost.URL 1.81 will not do: it refuses `http://10.0.0.1.example.com`.
bool is_uri(std::string_view text) {
  constexpr std::string_view kPlain = R"(-\w.~!$&'()*+,;=)";
  const auto run_of = [&](std::string_view more) {
    return fmt::format("(?:[{}{}]|%[[:xdigit:]]{{2}})*", kPlain, more);
  };
  thread_local const RE2 grammar(fmt::format(
      R"([a-zA-Z][-+.a-zA-Z0-9]*:)"
      R"((?://(?:{user}@)?(?:\[(?:[[:xdigit:]:.]+|[vV][[:xdigit:]]+\.[{plain}:]+)\]|{host})(?::\d*)?(?:/{path})?)"
      R"(|/?(?:(?:[{plain}:@]|%[[:xdigit:]]{{2}}){path})?)(?:\?{query})?(?:#{query})?)",
      fmt::arg("plain", kPlain), fmt::arg("user", run_of(":")), fmt::arg("host", run_of("")),
      fmt::arg("path", run_of(":@/")), fmt::arg("query", run_of(":@/?"))));
  if (!RE2::FullMatch({text.data(), text.size()}, grammar)) return false;
  const std::size_t bracket = text.find('[');
  if (bracket == std::string_view::npos || to_lower(text[bracket + 1]) == 'v') return true;
  return is_address<AF_INET6>(text.substr(bracket + 1, text.find(']') - bracket - 1));
}

bool is_uuid(std::string_view text) {
  return has_shape(text, "ffffffff-ffff-ffff-ffff-ffffffffffff");
}

constexpr auto kFormats = std::to_array<Format>({
    {"format:date-time", is_date_time},
    {"format:time", is_time},
    {"format:date", is_date},
    {"format:duration", is_duration},
    {"format:email", is_email},
    {"format:hostname", is_hostname},
    {"format:ipv4", is_address<AF_INET>},
    {"format:ipv6", is_address<AF_INET6>},
    {"format:uuid", is_uuid},
    {"format:uri", is_uri},
});

}  // namespace

const Format* find_format(std::string_view name) {
  for (const Format& format : kFormats) {
    if (format.label.substr(format.label.find(':') + 1) == name) return &format;
  }
  return nullptr;
}

}  // namespace holdfast::schema
