#include "core/schema/follower.hpp"

#include <utility>

#include <fmt/core.h>

#include "core/json/document.hpp"
#include "core/json/lexical.hpp"
#include "core/schema/keyword.hpp"

namespace holdfast::schema {
namespace {

/// Holds a typical answer, and is small enough for the allocator's quickest path.
constexpr std::size_t kFirstCapacity = 960;
/// A longer text gets an index of its own, so that the thread does not keep the memory.
constexpr std::size_t kSharedIndexLimit = std::size_t{2} << 20U;

}  // namespace

std::optional<Violation> Follower::feed(std::string_view piece) {
  if (violation_) return violation_;
  if (closed_) {
    check_trailer(piece);
    return violation_;
  }
  if (text_.empty() && judge_if_whole(piece)) return violation_;

  const std::size_t taken = scanner_.scan(piece.substr(0, kMaxDocumentBytes - text_.size()));
  text_.append(piece.substr(0, taken));
  if (taken == piece.size() && scanner_.status() == Scanner::Status::open) [[likely]] {
    return std::nullopt;
  }
  stop(piece.substr(taken));
  return violation_;
}

std::optional<Violation> Follower::finish() {
  if (violation_ || closed_) return violation_;
  if (scanner_.is_root_number()) {
    close();
  } else {
    reject(json::trim(text_.view()).empty() ? "there is no document" : "the document is unfinished");
  }
  return violation_;
}

/// An answer that is not streamed comes as one piece, and what the parser accepts needs no scan.
bool Follower::judge_if_whole(std::string_view piece) {
  if (json::trim(piece).ends_with('}') && piece.size() <= kMaxDocumentBytes) {
    text_.append(piece);
    if (!judge()) return true;
    text_.clear();
  }
  text_.prepare(kFirstCapacity);
  return false;
}

/// The scanner would not take `rest`.
void Follower::stop(std::string_view rest) {
  switch (scanner_.status()) {
    case Scanner::Status::closed:
      close();
      if (!violation_) check_trailer(rest);
      break;
    case Scanner::Status::open: reject(fmt::format("longer than {} bytes", kMaxDocumentBytes)); break;
    case Scanner::Status::too_deep:
      reject(fmt::format("nesting deeper than {} levels at byte {}", json::kMaxDepth, text_.size()));
      break;
    case Scanner::Status::bad_syntax:
      reject(fmt::format("expected {} at byte {}", scanner_.expectation(), text_.size()));
      break;
  }
}

/// Validates the text as the whole document, unless it does not parse.
std::optional<json::ParseError> Follower::judge() {
  thread_local json::Document shared;
  std::optional<json::Document> own;
  json::Document& document = text_.size() <= kSharedIndexLimit ? shared : own.emplace();
  auto root = document.parse(text_.padded());
  if (!root) return std::move(root.error());
  violation_ = schema_->validate(*root);
  closed_ = true;
  return std::nullopt;
}

void Follower::close() {
  if (auto error = judge()) reject(std::move(error->message));
}

void Follower::check_trailer(std::string_view text) {
  if (!json::trim(text).empty()) reject("text after the document");
}

void Follower::reject(std::string message) {
  const KeywordInfo& json = info(Keyword::json);
  violation_ = Violation{.keyword = json.name,
                         .code = json.code,
                         .message = fmt::format(fmt::runtime(json.demand), std::move(message))};
}

}  // namespace holdfast::schema
