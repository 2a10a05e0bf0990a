#include "core/json/document.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>
#include <simdjson.h>

#include "core/json/escapes.hpp"
#include "core/json/lexical.hpp"

namespace holdfast::json {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(kPadding >= simdjson::SIMDJSON_PADDING);

/// A parser that has grown past this gives its memory back after the parse.
constexpr std::size_t kKeptParserCapacity = std::size_t{8} << 20U;
/// Above this many members, duplicates are found by sorting.
constexpr std::size_t kSmallObject = 32;

std::optional<Type> literal_type(std::string_view token) {
  if (token == "null") return Type::null;
  if (token == "true" || token == "false") return Type::boolean;
  if (!token.empty() && number_length(token) == token.size()) return Type::number;
  return std::nullopt;
}

/// Steps back over white space. Some token precedes `end`, so this stays inside the text.
const char* back_to_token(const char* end) {
  while (static_cast<unsigned char>(end[-1]) <= ' ' && is_space(end[-1])) --end;
  return end;
}

std::uint64_t key_bit(std::string_view key) {
  const std::size_t mix = key.empty() ? 0 : (key.size() * 7) + (key.front() * 3) + key.back();
  return std::uint64_t{1} << (mix % 64);
}

}  // namespace

bool is_utf8(std::string_view text) {
  return simdjson::validate_utf8(text);
}

/// Walks every value of an on-demand document, which checks only what is visited, and records its place.
class Document::Indexer {
 public:
  Indexer(Document& document, std::string_view text) : document_(document), text_(text) {}

  bool index(ondemand::parser& parser) {
    const std::string_view token = trim(text_);
    if (token.empty()) return fail(text_.end(), "no JSON value");
    if (const auto bad = find_bad_escape(text_, document_.lone_surrogates_)) {
      return fail(text_.data() + *bad, "invalid escape");
    }
    if (token.front() != '{' && token.front() != '[') return index_lone_scalar(token);

    ondemand::value root;
    auto code = parser.iterate(text_.data(), text_.size(), text_.size() + kPadding).get(source_);
    if (code != simdjson::SUCCESS) return fail_whole(code);
    // The walk below relies on a closing bracket to stop it inside the text.
    if (token.back() != (token.front() == '{' ? '}' : ']')) return fail(token.end(), "no closing bracket");
    code = source_.get_value().get(root);
    if (code != simdjson::SUCCESS) return fail_whole(code);
    if (!index_value(root, root.raw_json_token(), 1)) return false;
    return next_token() == text_.end() || fail(next_token(), "text after the JSON value");
  }

  ParseError take_error() { return std::move(error_); }

 private:
  bool index_lone_scalar(std::string_view token) {
    const bool is_string = token.front() == '"' && string_length(token.substr(1)) == token.size() - 2;
    const std::optional<Type> type = is_string ? Type::string : literal_type(token);
    if (!type) return fail(token.data(), "not a JSON value");
    document_.nodes_.push_back(Node::make(token, *type));
    return true;
  }

  [[gnu::always_inline]] bool index_value(ondemand::value& value, std::string_view token, std::size_t depth) {
    if (token.front() == '{' || token.front() == '[') return index_container(value, token.data(), depth);
    if (token.empty()) return fail(token.data(), "not a JSON value");
    token = {token.data(), back_to_token(token.end())};
    if (token.front() == '"') {
      // Consumed, because skipping a string would let a stray colon after it pass.
      if (value.get_raw_json_string().error() != simdjson::SUCCESS) return fail_here();
      document_.nodes_.push_back(Node::make(token, Type::string));
      return true;
    }
    const std::optional<Type> type = literal_type(token);
    if (!type) return fail(token.data(), "not a JSON value");
    document_.nodes_.push_back(Node::make(token, *type));
    return true;
  }

  bool index_container(ondemand::value& value, const char* start, std::size_t depth) {
    if (depth > kMaxDepth) {
      return fail(start, fmt::format("nesting deeper than {} levels", kMaxDepth), ParseError::Kind::too_deep);
    }
    std::vector<Node>& nodes = document_.nodes_;
    const std::size_t own = nodes.size();
    const bool is_object = *start == '{';
    nodes.emplace_back();
    bool keys_may_repeat = false;
    if (!(is_object ? index_members(value, depth, keys_may_repeat) : index_elements(value, depth)))
      return false;
    const char* next = next_token();
    // simdjson would go on to take a byte of the padding for the parent's bracket.
    if (depth > 1 && next == text_.end()) return fail(next, "no closing bracket");
    nodes[own] =
        Node::make({start, back_to_token(next)}, is_object ? Type::object : Type::array, nodes.size() - own);
    return !keys_may_repeat || check_keys_differ(Value(&nodes[own]));
  }

  [[gnu::always_inline]] bool index_elements(ondemand::value& value, std::size_t depth) {
    ondemand::array array;
    if (value.get_array().get(array) != simdjson::SUCCESS) return fail_here();
    for (auto result : array) {
      if (result.error() != simdjson::SUCCESS) return fail_here();
      ondemand::value& element = result.value_unsafe();
      if (!index_value(element, element.raw_json_token(), depth + 1) || !check_size()) return false;
    }
    return true;
  }

  [[gnu::always_inline]] bool index_members(ondemand::value& value, std::size_t depth,
                                            bool& keys_may_repeat) {
    ondemand::object object;
    if (value.get_object().get(object) != simdjson::SUCCESS) return fail_here();
    std::uint64_t key_bits = 0;
    for (auto result : object) {
      if (result.error() != simdjson::SUCCESS) return fail_here();
      ondemand::field& field = result.value_unsafe();
      const std::string_view token = field.value().raw_json_token();
      const char* colon = back_to_token(token.data()) - 1;
      const std::uint64_t bit = key_bit(index_key({field.key().raw() - 1, back_to_token(colon)}));
      keys_may_repeat = keys_may_repeat || (key_bits & bit) != 0;
      key_bits |= bit;
      if (!index_value(field.value(), token, depth + 1) || !check_size()) return false;
    }
    return true;
  }

  [[gnu::always_inline]] std::string_view index_key(std::string_view quoted) {
    const std::string_view key(quoted.data() + 1, quoted.size() - 2);
    if (has_backslash({key})) [[unlikely]] {
      return index_escaped_key(quoted, String(key));
    }
    document_.nodes_.push_back(Node::make(quoted, Type::string));
    return key;
  }

  std::string_view index_escaped_key(std::string_view quoted, String key) {
    const std::string_view decoded = document_.decoded_keys_.emplace_front(key.str());
    document_.escaped_keys_.push_back(key);
    document_.nodes_.push_back(Node::make(quoted, Type::string, 2));
    document_.nodes_.push_back(Node::make(decoded, Type::string));
    return decoded;
  }

  bool check_keys_differ(Value object) {
    std::array<std::string_view, kSmallObject> seen;  // NOLINT(*-member-init): filled up to `count`
    std::size_t count = 0;
    for (const Member member : object.members()) {
      if (count == seen.size()) return check_many_keys_differ(object);
      for (std::size_t i = 0; i < count; ++i) {
        if (seen[i] == member.key) return fail_duplicate(object, member.key);
      }
      seen[count++] = member.key;
    }
    return true;
  }

  bool check_many_keys_differ(Value object) {
    std::vector<std::string_view> keys;
    for (const Member member : object.members()) keys.push_back(member.key);
    std::ranges::sort(keys);
    const auto twin = std::ranges::adjacent_find(keys);
    return twin == keys.end() || fail_duplicate(object, *twin);
  }

  bool check_size() {
    return document_.nodes_.size() <= kMaxNodes ||
           fail(next_token(), fmt::format("more than {} keys and values", kMaxNodes),
                ParseError::Kind::too_many_values);
  }

  const char* next_token() {
    const char* location = nullptr;
    return source_.current_location().get(location) == simdjson::SUCCESS ? location : text_.end();
  }

  [[gnu::cold]] bool fail_duplicate(Value object, std::string_view key) {
    error_.key = key;
    return fail(object.raw().data(), "duplicate key in the object", ParseError::Kind::duplicate_key);
  }

  [[gnu::cold]] bool fail_here() {
    return fail(next_token(), "missing or misplaced comma, colon or bracket");
  }

  [[gnu::cold]] bool fail_whole(simdjson::error_code code) {
    switch (code) {
      case simdjson::UTF8_ERROR: error_.message = "the text is not UTF-8"; break;
      case simdjson::UNCLOSED_STRING: error_.message = "a string has no closing quote"; break;
      case simdjson::UNESCAPED_CHARS: error_.message = "a string holds an unescaped control character"; break;
      default: error_.message = simdjson::error_message(code);
    }
    return false;
  }

  [[gnu::cold]] bool fail(const char* where, std::string_view cause,
                          ParseError::Kind kind = ParseError::Kind::syntax) {
    error_.kind = kind;
    error_.message = fmt::format("{} at byte {}", cause, where - text_.data());
    return false;
  }

  Document& document_;
  std::string_view text_;
  ondemand::document source_;
  ParseError error_;
};

std::expected<Value, ParseError> Document::parse(PaddedView input) {
  thread_local ondemand::parser parser;
  nodes_.clear();
  nodes_.reserve(std::min<std::size_t>(32 + (input.text.size() / 16), 8192));
  lone_surrogates_.clear();
  escaped_keys_.clear();
  decoded_keys_.clear();

  Indexer indexer(*this, input.text);
  const bool parsed = indexer.index(parser);
  if (parser.capacity() > kKeptParserCapacity) parser = ondemand::parser();
  if (parsed) return root();
  nodes_.clear();
  return std::unexpected(indexer.take_error());
}

void Document::mend_surrogates(char* text) const {
  for (const std::uint32_t offset : lone_surrogates_)
    std::ranges::copy(std::string_view(R"(\ufffd)"), text + offset);
}

std::expected<Value, ParseError> Document::parse_copy(std::string_view text) {
  copy_.assign(text);
  return parse(copy_.padded());
}

}  // namespace holdfast::json
