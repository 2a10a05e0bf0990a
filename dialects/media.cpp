#include "dialects/media.hpp"

namespace holdfast {

std::optional<InlineMedia> inline_media(const Part& part) {
  if (!part.media_type.empty()) return InlineMedia{part.media_type, part.data};
  constexpr std::string_view kScheme = "data:";
  const std::string_view url = part.data.escaped();
  const std::size_t comma = url.starts_with(kScheme) ? url.find(',') : std::string_view::npos;
  if (comma == std::string_view::npos || !url.substr(0, comma).ends_with(";base64")) return std::nullopt;
  const std::string_view media_type = url.substr(kScheme.size(), url.find(';') - kScheme.size());
  return InlineMedia{json::String(media_type), json::String(url.substr(comma + 1))};
}

}  // namespace holdfast
