#include "core/guards/schema_watch.hpp"

#include "core/json/lexical.hpp"

namespace holdfast {

void SchemaWatch::feed(json::String piece) {
  if (violation_) return;
  thread_local Buffer scratch;
  const std::string_view text = decoder_.decode(piece, scratch);
  if (opening_ == Opening::blank) {
    const std::string_view start = json::trim(text);
    if (!start.empty())
      opening_ = start.front() == '{' || start.front() == '[' ? Opening::bracket : Opening::other;
  }
  if (auto violation = follower_.feed(text)) violation_ = std::move(violation);
}

void SchemaWatch::finish() {
  if (!violation_) violation_ = follower_.finish();
}

}  // namespace holdfast
