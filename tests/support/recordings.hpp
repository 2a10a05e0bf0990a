#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/json/document.hpp"

namespace holdfast::test {

/// One real exchange from the corpus.
struct Recording {
  std::string id;
  std::string provider;
  int status = 0;
  bool stream = false;
  std::string body;
  json::Value request;  ///< null if there was none
  json::Value source;   ///< the whole record
  std::unique_ptr<json::Document> document;

  [[nodiscard]] bool has_tag(std::string_view tag) const;
};

/// The recordings of `api`, such as "chat". Empty when there is no corpus.
std::vector<Recording> load_recordings(std::string_view api);

}  // namespace holdfast::test
