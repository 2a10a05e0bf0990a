#include "core/schema/ecma_regex.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "core/json/lexical.hpp"

namespace holdfast::schema {
namespace {

// The insides of character classes.
constexpr std::string_view kSpace =
    R"(\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff})";
constexpr std::string_view kNotSpace =
    R"(\x00-\x08\x0e-\x1f!-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e})"
    R"(\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff})";
constexpr std::string_view kAnything = R"(\x00-\x{10ffff})";
constexpr std::string_view kLineEnd = R"(\n\r\x{2028}\x{2029})";

/// Unicode's general categories, which the engines know only by their short names.
// clang-format off
constexpr auto kCategories = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Letter", "L"}, {"Cased_Letter", "L&"}, {"LC", "L&"}, {"Uppercase_Letter", "Lu"},
    {"Lowercase_Letter", "Ll"}, {"Titlecase_Letter", "Lt"}, {"Modifier_Letter", "Lm"}, {"Other_Letter", "Lo"},
    {"Mark", "M"}, {"Combining_Mark", "M"}, {"Nonspacing_Mark", "Mn"}, {"Spacing_Mark", "Mc"},
    {"Enclosing_Mark", "Me"}, {"Number", "N"}, {"Decimal_Number", "Nd"}, {"digit", "Nd"},
    {"Letter_Number", "Nl"}, {"Other_Number", "No"}, {"Punctuation", "P"}, {"punct", "P"},
    {"Connector_Punctuation", "Pc"}, {"Dash_Punctuation", "Pd"}, {"Open_Punctuation", "Ps"},
    {"Close_Punctuation", "Pe"}, {"Initial_Punctuation", "Pi"}, {"Final_Punctuation", "Pf"},
    {"Other_Punctuation", "Po"}, {"Symbol", "S"}, {"Math_Symbol", "Sm"}, {"Currency_Symbol", "Sc"},
    {"Modifier_Symbol", "Sk"}, {"Other_Symbol", "So"}, {"Separator", "Z"}, {"Space_Separator", "Zs"},
    {"Line_Separator", "Zl"}, {"Paragraph_Separator", "Zp"}, {"Other", "C"}, {"Control", "Cc"},
    {"cntrl", "Cc"}, {"Format", "Cf"}, {"Surrogate", "Cs"}, {"Private_Use", "Co"}, {"Unassigned", "Cn"},
});
// clang-format on

constexpr bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

class Translator {
 public:
  explicit Translator(std::string_view pattern) : rest_(pattern) {}

  std::expected<PortableRegex, std::string> run() {
    while (!rest_.empty() && error_.empty()) atom();
    if (!error_.empty()) return std::unexpected(std::string(error_));
    return PortableRegex{std::move(out_), has_backreference_, ignores_case_, categories_};
  }

 private:
  bool take(std::string_view text) {
    const bool found = rest_.starts_with(text);
    if (found) rest_.remove_prefix(text.size());
    return found;
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void atom() {
    if (take("\\")) return escape();
    if (take("[")) return character_class();
    if (take(".")) return dot_matches_all_ ? emit_class("", kAnything) : emit_class("^", kLineEnd);
    if (take("$")) return emit(multiline_ ? "$" : "\\z");
    if (take("(")) return group();
    emit(take(1));
  }

  void group() {
    if (rest_.starts_with('*')) error_ = "nothing to repeat";  // PCRE2 would read a verb
    emit("(");
    if (!take("?")) return;
    const bool is_named = rest_.starts_with('<') && !rest_.starts_with("<=") && !rest_.starts_with("<!");
    emit(is_named ? "?P" : "?");
    // Flags such as `(?s)` come from other languages, whose meaning they keep.
    const std::string_view flags = rest_.substr(0, rest_.find_first_not_of("imsxUJn"));
    dot_matches_all_ = dot_matches_all_ || flags.contains('s');
    ignores_case_ = ignores_case_ || flags.contains('i');
    multiline_ = multiline_ || flags.contains('m');
  }

  void character_class() {
    if (take("]")) return emit_class("^", kAnything);
    if (take("^]")) return emit_class("", kAnything);
    emit(take("^") ? "[^" : "[");
    in_class_ = true;
    while (error_.empty() && !take("]")) class_item();
    in_class_ = false;
    emit("]");
  }

  void class_item() {
    const bool starts_with_set = class_atom();
    if (rest_.starts_with("-]") || !take("-")) return;
    // Beside a set such as `\w`, a hyphen makes no range.
    const std::size_t hyphen = out_.size();
    emit("-");
    if (class_atom() || starts_with_set) out_.insert(hyphen, "\\");
  }

  /// Returns whether the atom was a set of characters.
  bool class_atom() {
    if (rest_.empty()) {
      error_ = "missing ]";
    } else if (take("\\")) {
      const bool is_set = !rest_.empty() && std::string_view("dDsSwWpP").contains(rest_.front());
      escape();
      return is_set;
    } else if (const std::size_t length = posix_class_length(); length > 0) {
      emit(take(length));
      return true;
    } else {
      if (std::string_view("[-:.=").contains(rest_.front())) emit("\\");
      emit(take(1));
    }
    return false;
  }

  /// ECMA has no `[:alpha:]`, but nobody who writes it means its letters.
  [[nodiscard]] std::size_t posix_class_length() const {
    if (!rest_.starts_with("[:")) return 0;
    const std::size_t end = std::ranges::find_if_not(rest_.substr(2), is_letter) - rest_.begin();
    return end > 2 && rest_.substr(end).starts_with(":]") ? end + 2 : 0;
  }

  void escape() {
    if (rest_.empty()) {
      error_ = "trailing backslash";
      return;
    }
    const char c = take(1).front();
    switch (c) {
      case 's': return in_class_ ? emit(kSpace) : emit_class("", kSpace);
      case 'S': return in_class_ ? emit(kNotSpace) : emit_class("^", kSpace);
      case 'p':
      case 'P': return property(c);
      case 'u': return unicode();
      case 'v': return emit_code('\v');
      case 'c': return control();
      default: return in_class_ && c == 'b' ? emit_code('\b') : simple_escape(c);
    }
  }

  void simple_escape(char c) {
    if (!in_class_) {
      if (c == 'Z') c = 'z';  // Python's end of text
      has_backreference_ = has_backreference_ || c == 'k' || (c >= '1' && c <= '9');
    }
    const std::string_view meaningful = in_class_ ? "dDwWfnrtx" : "dDwWfnrtxbBAzk";
    // Any other letter, and any character outside ASCII, stands for itself.
    if (is_letter(c) ? meaningful.contains(c) : static_cast<unsigned char>(c) < 0x80) emit("\\");
    out_ += c;
  }

  void control() {
    if (rest_.empty() || !is_letter(rest_.front())) return emit(R"(\\c)");
    emit_code(take(1).front() % 32);
  }

  void unicode() {
    if (take("{")) return emit("\\x{");
    const std::optional<char32_t> unit = take_code_unit();
    if (!unit) return emit("u");
    const std::optional<char32_t> next = json::unicode_escape(rest_);
    if (!json::is_high_surrogate(*unit) || !next || !json::is_low_surrogate(*next)) return emit_code(*unit);
    take(json::kUnicodeEscapeSize);
    emit_code(0x10000 + ((*unit - 0xd800) << 10U) + (*next - 0xdc00));
  }

  std::optional<char32_t> take_code_unit() {
    const std::optional<char32_t> unit = json::unicode_escape(fmt::format("\\u{}", rest_.substr(0, 4)));
    if (unit) take(4);
    return unit;
  }

  void property(char letter) {
    ++categories_;
    out_ += {'\\', letter};
    if (!take("{")) return;
    if (!take("General_Category=")) take("gc=");
    std::string_view name = take(rest_.find('}'));
    for (const auto& [long_name, short_name] : kCategories) {
      if (name == long_name) name = short_name;
    }
    out_.append("{").append(name);
  }

  void emit(std::string_view text) { out_ += text; }
  void emit_code(std::uint32_t code) { out_ += fmt::format("\\x{{{:x}}}", code); }
  void emit_class(std::string_view negation, std::string_view set) {
    out_ += fmt::format("[{}{}]", negation, set);
  }

  std::string_view rest_;
  std::string out_;
  std::string_view error_;
  bool in_class_ = false;
  bool dot_matches_all_ = false;
  bool multiline_ = false;
  bool ignores_case_ = false;
  bool has_backreference_ = false;
  std::size_t categories_ = 0;
};

}  // namespace

std::expected<PortableRegex, std::string> translate_regex(std::string_view pattern) {
  return Translator(pattern).run();
}

}  // namespace holdfast::schema
