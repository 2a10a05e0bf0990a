#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/tokens/block.hpp"

namespace holdfast::tokens {

/// A token's rank. The first 256 are the single bytes; of two possible merges, the lower is made first.
using Token = std::uint32_t;

inline constexpr Token kByteTokens = 256;
inline constexpr Token kNoToken = (1U << 20U) - 1;

/// Look-ups in a byte-pair vocabulary. It views one image without pointers, made by `compile_vocabulary`,
/// so an image embedded in the program is ready with no work and is paged in as it is used.
class Vocabulary {
 public:
  /// The tables follow the header in this order. All sizes but the last two are powers of two.
  struct alignas(64) Header {
    std::uint32_t buckets;
    std::uint32_t filter_words;
    std::uint32_t merge_slots;
    std::uint32_t nodes;
    std::uint32_t tokens;
  };

  /// A text of up to 15 bytes, then zeros, then its size.
  struct Key {
    std::uint64_t low = 0;
    std::uint64_t high = 0;
  };
  static constexpr std::size_t kLongestKey = sizeof(Key) - 1;
  /// The lowest two tokens that hash here. Those that found no room are still in the trie.
  using Bucket = std::array<Key, 2>;

  /// A node of a double-array trie: its child for a byte is at `base + byte`, if that names it as parent.
  /// The nodes for the first byte are the first 256.
  struct Node {
    std::uint64_t base : 22;
    std::uint64_t parent : 22;
    std::uint64_t token : 20;  ///< the longest token among this node and its ancestors
  };

  struct Entry {
    std::uint64_t left : 20;  ///< the two tokens that merge into this one; for a byte, itself
    std::uint64_t right : 20;
    std::uint64_t shorter : 20;  ///< the longest token that is a proper prefix
  };

  explicit Vocabulary(const Header* image)
      : header_(*image),
        buckets_(reinterpret_cast<const Bucket*>(image + 1)),
        filter_(reinterpret_cast<const std::uint64_t*>(buckets_ + image->buckets)),
        merges_(reinterpret_cast<const Token*>(filter_ + image->filter_words)),
        nodes_(reinterpret_cast<const Node*>(merges_ + image->merge_slots)),
        entries_(reinterpret_cast<const Entry*>(nodes_ + image->nodes)),
        sizes_(reinterpret_cast<const std::uint16_t*>(entries_ + image->tokens)) {}

  /// True only if `text` is a token, and for nearly all frequent ones. Bytes up to `limit` may be read.
  [[nodiscard]] bool is_common_token(std::string_view text, const char* limit) const {
    const Key key = key_of(text, limit);
    const auto& [first, second] = buckets_[hash_of(key) & (header_.buckets - 1)];
    const std::uint64_t from_first = (first.low ^ key.low) | (first.high ^ key.high);
    const std::uint64_t from_second = (second.low ^ key.low) | (second.high ^ key.high);
    return (from_first < from_second ? from_first : from_second) == 0;
  }

  /// The longest token that `text` starts with. `text` is not empty.
  [[nodiscard]] Token longest_prefix(std::string_view text) const {
    std::size_t at = static_cast<std::uint8_t>(text[0]);
    for (const char byte : text.substr(1)) {
      const std::size_t child = nodes_[at].base + static_cast<std::uint8_t>(byte);
      if (nodes_[child].parent != at) break;
      at = child;
    }
    return nodes_[at].token;
  }

  /// The token that `left` and `right` merge into, or `kNoToken`.
  [[nodiscard]] Token merged(Token left, Token right) const {
    const std::uint64_t hash = hash_of(left, right);
    const std::uint64_t bits = filter_bits(hash);
    if ((filter_[hash & (header_.filter_words - 1)] & bits) != bits) [[likely]] {
      return kNoToken;
    }
    for (std::uint64_t slot = hash;; ++slot) {
      const Token token = merges_[slot & (header_.merge_slots - 1)];
      if (token == kNoToken || (entries_[token].left == left && entries_[token].right == right)) return token;
    }
  }

  [[nodiscard]] Entry entry(Token token) const { return entries_[token]; }
  [[nodiscard]] std::size_t size_of(Token token) const { return sizes_[token]; }

  /// A text that is too long gets a key that no bucket holds.
  static Key key_of(std::string_view text, const char* limit) {
    constexpr Block kOffsets{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const auto size = static_cast<std::uint8_t>(text.size() < sizeof(Key) ? text.size() : sizeof(Key));
    Key key = std::bit_cast<Key>(load_block(text.data(), limit) & std::bit_cast<Block>(kOffsets < size));
    key.high |= std::uint64_t{size} << 56U;
    return key;
  }
  static std::uint64_t hash_of(Key key) { return ((key.low * kOdd) ^ key.high) * kOdd >> 40U; }
  static std::uint64_t hash_of(Token left, Token right) {
    return std::rotl(((std::uint64_t{left} << 20U) | right) * kOdd, 24);
  }
  /// The two bits that a merge sets in its word of the Bloom filter.
  static std::uint64_t filter_bits(std::uint64_t hash) {
    return (std::uint64_t{1} << (hash >> 58U)) | (std::uint64_t{1} << ((hash >> 52U) & 63U));
  }

 private:
  static constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;

  Header header_;
  const Bucket* buckets_;
  const std::uint64_t* filter_;
  const Token* merges_;
  const Node* nodes_;
  const Entry* entries_;
  const std::uint16_t* sizes_;
};

}  // namespace holdfast::tokens
