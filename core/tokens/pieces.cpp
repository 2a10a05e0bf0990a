#include "core/tokens/pieces.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace holdfast::tokens {
namespace {

constexpr std::size_t kShortestMemoised = 2048;
constexpr std::size_t kBytesPerMemoEntry = 64;
constexpr std::size_t kLargestMemo = 16384;

std::uint8_t byte_at(const char* at) {
  return static_cast<std::uint8_t>(*at);
}

/// Whether `piece` has several characters, of which the last takes three bytes or four.
bool ends_wide(std::string_view piece) {
  return piece.size() >= 2 * Vocabulary::kSeamReach &&
         std::max(byte_at(piece.end() - 3), byte_at(piece.end() - 4)) >= Vocabulary::kFirstWideLead;
}

/// Calls `rare` for each of `count` texts that is not a common token. The look-ups come first and do not
/// branch, so that their cache misses overlap.
template <class TextAt, class Rare>
void for_each_rare(const Vocabulary& vocabulary, const char* limit, std::size_t count, TextAt text_at,
                   Rare rare) {
  // NOLINTBEGIN(*-member-init): written before they are read
  std::array<Vocabulary::Key, Splitter::kBatch> keys;
  std::array<const Vocabulary::Bucket*, Splitter::kBatch> buckets;
  std::array<std::uint32_t, Splitter::kBatch> indexes;
  // NOLINTEND(*-member-init)
  for (std::size_t i = 0; i < count; ++i) {
    keys[i] = Vocabulary::key_of(text_at(i), limit);
    buckets[i] = &vocabulary.bucket_of(keys[i]);
    __builtin_prefetch(buckets[i]);
  }
  std::size_t found = 0;
  for (std::uint32_t i = 0; i < count; ++i) {
    indexes[found] = i;
    found += Vocabulary::holds(*buckets[i], keys[i]) ? 0 : 1;
  }
  for (const std::uint32_t i : std::span(indexes).first(found)) rare(text_at(i));
}

}  // namespace

// NOLINTNEXTLINE(*-member-init): fragments are written before they are read
PieceCounter::PieceCounter(const Vocabulary& vocabulary, std::string_view text)
    : vocabulary_(vocabulary), limit_(text.data() + text.size()) {
  if (text.size() >= kShortestMemoised) {
    memo_.resize(std::min(std::bit_ceil(text.size() / kBytesPerMemoEntry), kLargestMemo));
  }
}

void PieceCounter::add(Cuts cuts) {
  totals_.pieces += cuts.size() - 1;
  totals_.tokens += cuts.size() - 1;
  const auto piece_at = [&](std::size_t i) { return std::string_view(cuts[i], cuts[i + 1]); };
  for_each_rare(vocabulary_, limit_, cuts.size() - 1, piece_at, [&](std::string_view piece) {
    if (ends_wide(piece)) {
      --totals_.tokens;
      add_fragments(piece);
    } else {
      add_rare(piece);
    }
  });
}

PieceCounter::Totals PieceCounter::finish() {
  count_fragments();
  count_rare();
  return totals_;
}

/// Cuts `piece` wherever no merge can cross.
void PieceCounter::add_fragments(std::string_view piece) {
  const char* begin = piece.begin();
  const char* at = begin + Vocabulary::kSeamReach;
  std::size_t count = fragment_count_;
  const auto make_room = [&] {
    if (count < fragments_.size()) return;
    fragment_count_ = std::exchange(count, 0);
    count_fragments();
  };
  while (at <= piece.end() - Vocabulary::kSeamReach) {
    if (byte_at(at) < Vocabulary::kFirstWideLead) {
      ++at;
      continue;
    }
    make_room();
    const std::size_t cut = vocabulary_.may_merge_at(at) ? 0 : 1;
    fragments_[count] = {begin, at};
    count += cut;
    begin += (at - begin) & -cut;  // a branch here would be a coin toss
    at += Vocabulary::kSeamReach;
  }
  make_room();
  fragments_[count] = {begin, piece.end()};
  fragment_count_ = count + 1;
}

void PieceCounter::count_fragments() {
  totals_.tokens += fragment_count_;
  const auto text_at = [&](std::size_t i) {
    return std::string_view(fragments_[i].begin, fragments_[i].end);
  };
  for_each_rare(vocabulary_, limit_, std::exchange(fragment_count_, 0), text_at,
                [&](std::string_view fragment) { add_rare(fragment); });
}

/// `text` has been counted as one token so far.
inline void PieceCounter::add_rare(std::string_view text) {
  if (!memo_.empty()) {
    const Vocabulary::Key key = Vocabulary::key_of(text, limit_);
    const Remembered& memo = memo_of(key, text);
    if (memo.key == key &&
        (text.size() <= Vocabulary::kLongestKey || text == std::string_view(memo.text, memo.size))) {
      add_further(text, memo.tokens);
      return;
    }
  }
  rare_[rare_count_++] = text;
  if (rare_count_ == rare_.size()) count_rare();
}

void PieceCounter::count_rare() {
  if (rare_count_ == 0) return;
  const auto texts = std::span(rare_).first(std::exchange(rare_count_, 0));
  std::array<std::size_t, kMergeBatch> counts{};
  count_merged(vocabulary_, texts, counts);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    add_further(texts[i], counts[i]);
    if (memo_.empty()) continue;
    const Vocabulary::Key key = Vocabulary::key_of(texts[i], limit_);
    memo_of(key, texts[i]) = {key, texts[i].data(), static_cast<std::uint32_t>(texts[i].size()),
                              static_cast<std::uint32_t>(counts[i])};
  }
}

void PieceCounter::add_further(std::string_view text, std::size_t tokens) {
  totals_.tokens += tokens - 1;
  totals_.in_blanks += byte_at(&text.back()) <= ' ' ? tokens - 1 : 0;
}

inline PieceCounter::Remembered& PieceCounter::memo_of(Vocabulary::Key key, std::string_view text) {
  const std::uint64_t hash = Vocabulary::hash_of(key) + text.size() + text.back();
  return memo_[hash & (memo_.size() - 1)];
}

}  // namespace holdfast::tokens
