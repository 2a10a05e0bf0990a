#pragma once

#include <cstdint>
#include <string>

#include "core/json/writer.hpp"
#include "dialects/dialect.hpp"

namespace holdfast {

/// How an answer names itself: as the upstream did, and where it did not, as we do. Texts are escaped.
struct Identity {
  Identity(std::string_view id_prefix, const Stamp& stamp) : created(stamp.time) {
    id.append(id_prefix, stamp.id);
    json::escape_to(model, stamp.model);
  }

  void adopt(const Start& start) {
    if (!start.id.empty()) id.assign(start.id.escaped());
    if (!start.model.empty()) model.assign(start.model.escaped());
    if (start.created > 0) created = *start.created;
  }

  Buffer id;
  Buffer model;
  std::int64_t created;
};

inline json::String text_of(const Buffer& escaped) {
  return json::String(escaped.view());
}

}  // namespace holdfast
