#include "core/schema/cache.hpp"

#include <utility>

namespace holdfast::schema {
namespace {

constexpr std::size_t kEntriesPerThread = 4096;
constexpr std::size_t kBytesPerThread = std::size_t{64} << 20U;

}  // namespace

Compiled Cache::get(std::string_view schema_text) {
  const Digest key = keyed_hash(schema_text);
  if (const auto found = index_.find(key); found != index_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
  } else {
    add(key, compile(schema_text));
  }
  return entries_.front().compiled;
}

void Cache::add(Digest key, Compiled compiled) {
  const std::size_t bytes =
      compiled ? (*compiled)->footprint() : compiled.error().pointer.size() + compiled.error().message.size();
  entries_.push_front({key, std::move(compiled), bytes});
  index_.emplace(key, entries_.begin());
  bytes_ += bytes;
  while (entries_.size() > 1 && (entries_.size() > max_entries_ || bytes_ > max_bytes_)) {
    bytes_ -= entries_.back().bytes;
    index_.erase(entries_.back().key);
    entries_.pop_back();
  }
}

Compiled compile_cached(std::string_view schema_text) {
  thread_local Cache cache(kEntriesPerThread, kBytesPerThread);
  return cache.get(schema_text);
}

}  // namespace holdfast::schema
