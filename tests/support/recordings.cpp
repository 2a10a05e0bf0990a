#include "tests/support/recordings.hpp"

#include <algorithm>

#include "tests/support/files.hpp"

namespace holdfast::test {

bool Recording::has_tag(std::string_view tag) const {
  return std::ranges::any_of(source["tags"].elements(), [tag](json::Value own) { return own == tag; });
}

std::vector<Recording> load_recordings(std::string_view api) {
  std::vector<Recording> recordings;
  const auto path = corpus_path("recordings/" + std::string(api) + ".jsonl.gz");
  if (!path) return recordings;
  for (const std::string& line : read_lines(*path)) {
    auto document = std::make_unique<json::Document>();
    const json::Value source = document->parse_copy(line).value();
    recordings.push_back({.id = source["id"].string().str(),
                          .provider = source["provider"].string().str(),
                          .status = static_cast<int>(source["status"].integer().value_or(0)),
                          .stream = source["stream"].is_true(),
                          .body = source["body"].string().str(),
                          .request = source["request"],
                          .source = source,
                          .document = std::move(document)});
  }
  return recordings;
}

}  // namespace holdfast::test
