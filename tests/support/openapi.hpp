#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/schema/schema.hpp"

namespace holdfast::test {

/// One of the providers' OpenAPI documents in the corpus.
class OpenApi {
 public:
  /// `file` lies under specs/. Nothing when there is no corpus.
  static std::optional<OpenApi> load(std::string_view file);

  /// Why `text` does not fit the schema at `pointer`, such as "/components/schemas/Model"; empty if it does.
  std::string check(const std::string& pointer, std::string_view text);

 private:
  schema::Options options_{.assert_formats = false};
  std::map<std::string, std::shared_ptr<const schema::Schema>> compiled_;
};

}  // namespace holdfast::test
