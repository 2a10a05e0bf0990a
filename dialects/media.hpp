#pragma once

#include <optional>

#include "core/request.hpp"

namespace holdfast {

struct InlineMedia {
  json::String media_type;
  json::String base64;
};

/// The bytes of an image or file, if the part holds them rather than a link or an id.
std::optional<InlineMedia> inline_media(const Part& part);

}  // namespace holdfast
