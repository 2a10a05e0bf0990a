#pragma once

#include <cstddef>
#include <list>
#include <string_view>
#include <unordered_map>

#include "core/hash.hpp"
#include "core/schema/schema.hpp"

namespace holdfast::schema {

/// The outcomes, errors too, of compiling the most recently used schemas. For one thread.
class Cache {
 public:
  /// The newest entry stays even if it alone is over `max_bytes`.
  Cache(std::size_t max_entries, std::size_t max_bytes) : max_entries_(max_entries), max_bytes_(max_bytes) {}

  Compiled get(std::string_view schema_text);

 private:
  struct Entry {
    Digest key;
    Compiled compiled;
    std::size_t bytes = 0;
  };
  struct LowBits {
    std::size_t operator()(const Digest& digest) const noexcept { return digest.low; }
  };

  void add(Digest key, Compiled compiled);

  std::size_t max_entries_;
  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;  ///< the most recently used first
  std::unordered_map<Digest, std::list<Entry>::iterator, LowBits> index_;
};

/// `compile` with default options, through the calling thread's own cache. Workers thus share no lock, no
/// reference count and no pattern's state, at the price of compiling a schema once each.
Compiled compile_cached(std::string_view schema_text);

}  // namespace holdfast::schema
