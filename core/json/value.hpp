#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>

#include "core/json/string.hpp"

namespace holdfast::json {

enum class Type : std::uint8_t { missing, null, boolean, number, string, array, object };

/// One value of a parsed document. Nodes lie in document order. A member is a key node and then its value;
/// a key with escapes spans two nodes, the second viewing its decoded text.
struct Node {
  const char* data = nullptr;
  std::uint32_t size = 0;
  std::uint32_t shape = 0;

  static constexpr Node make(std::string_view text, Type type, std::size_t span = 1) {
    return {text.data(), static_cast<std::uint32_t>(text.size()),
            static_cast<std::uint32_t>(span << 3U) | static_cast<std::uint32_t>(type)};
  }
  [[nodiscard]] constexpr Type type() const { return static_cast<Type>(shape & 7U); }
  /// How many nodes this value takes, itself included.
  [[nodiscard]] constexpr std::uint32_t span() const { return shape >> 3U; }
  [[nodiscard]] constexpr std::string_view text() const { return {data, size}; }
  /// For a key node, its decoded text.
  [[nodiscard]] constexpr std::string_view key() const {
    return span() == 1 ? std::string_view(data + 1, size - 2) : this[1].text();
  }
};

template <class Item>
class Children;
struct Member;

/// A view of one value, valid as long as its `Document` and that document's text. Looking up what is not
/// there gives a missing value, and asking for the wrong type gives an empty answer, so look-ups chain.
class Value {
 public:
  constexpr Value() = default;
  constexpr explicit Value(const Node* node) : node_(node) {}

  [[nodiscard]] Type type() const { return node_->type(); }
  [[nodiscard]] bool exists() const { return type() != Type::missing; }
  /// Neither missing nor null, which the APIs treat alike.
  [[nodiscard]] bool is_set() const { return type() > Type::null; }
  [[nodiscard]] bool is_null() const { return type() == Type::null; }
  [[nodiscard]] bool is_bool() const { return type() == Type::boolean; }
  [[nodiscard]] bool is_true() const { return is_bool() && *node_->data == 't'; }
  [[nodiscard]] bool is_false() const { return is_bool() && *node_->data == 'f'; }
  [[nodiscard]] bool is_number() const { return type() == Type::number; }
  [[nodiscard]] bool is_string() const { return type() == Type::string; }
  [[nodiscard]] bool is_array() const { return type() == Type::array; }
  [[nodiscard]] bool is_object() const { return type() == Type::object; }
  /// Missing, null, `""`, `[]` or `{}`.
  [[nodiscard]] bool is_blank() const {
    return !is_set() || (is_string() ? node_->size == 2 : type() >= Type::array && node_->span() == 1);
  }

  /// The source text. Numbers stay in this form, so none loses precision.
  [[nodiscard]] std::string_view raw() const { return node_->text(); }
  [[nodiscard]] String string() const {
    return is_string() ? String({node_->data + 1, node_->size - 2}) : String();
  }
  /// The value of a whole number that fits; `5.0` and `1e3` are whole.
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  /// The nearest double; infinite when the number is too large for one.
  [[nodiscard]] std::optional<double> real() const;

  [[nodiscard]] Children<Value> elements() const;
  [[nodiscard]] Children<Member> members() const;
  /// How many elements or members there are. Takes linear time, as does `operator[]`.
  [[nodiscard]] std::size_t count() const;
  [[nodiscard]] Value operator[](std::string_view key) const;
  [[nodiscard]] Value at(std::size_t index) const;

  /// Whether this is a string with the given text.
  bool operator==(std::string_view text) const { return is_string() && string() == text; }

  /// Identifies the value within its document.
  [[nodiscard]] const Node* node() const { return node_; }

 private:
  static constexpr Node kMissing{};
  const Node* node_ = &kMissing;
};

struct Member {
  std::string_view key;  ///< decoded
  Value value;
  const Node* key_node = nullptr;

  /// The source text of `"key": value`.
  [[nodiscard]] std::string_view raw() const { return {key_node->data, value.raw().end()}; }
};

/// The elements of an array or the members of an object.
template <class Item>
class Children {
 public:
  class Iterator {
   public:
    using value_type = Item;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(const Node* node) : node_(node) {}

    Item operator*() const {
      if constexpr (std::is_same_v<Item, Member>) {
        return {node_->key(), Value(node_ + node_->span()), node_};
      } else {
        return Value(node_);
      }
    }
    Iterator& operator++() {
      if constexpr (std::is_same_v<Item, Member>) node_ += node_->span();
      node_ += node_->span();
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator&) const = default;

   private:
    const Node* node_ = nullptr;
  };

  Children() = default;
  explicit Children(const Node* parent) : begin_(parent + 1), end_(parent + parent->span()) {}

  [[nodiscard]] Iterator begin() const { return begin_; }
  [[nodiscard]] Iterator end() const { return end_; }
  [[nodiscard]] bool empty() const { return begin_ == end_; }

 private:
  Iterator begin_;
  Iterator end_;
};

inline Children<Value> Value::elements() const {
  return is_array() ? Children<Value>(node_) : Children<Value>();
}

inline Children<Member> Value::members() const {
  return is_object() ? Children<Member>(node_) : Children<Member>();
}

inline Value Value::operator[](std::string_view key) const {
  for (const Member member : members()) {
    if (member.key == key) return member.value;
  }
  return {};
}

/// For what one API says and another only implies: `Value(&kFalseNode)`.

inline constexpr Node kFalseNode = Node::make("false", Type::boolean);
inline constexpr Node kTrueNode = Node::make("true", Type::boolean);

/// `first` if it is set, else `second`.
inline Value either(Value first, Value second) {
  return first.is_set() ? first : second;
}

}  // namespace holdfast::json
