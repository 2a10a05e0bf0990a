#include "tests/support/openapi.hpp"

#include <stdexcept>

#include "core/json/document.hpp"
#include "tests/support/files.hpp"

namespace holdfast::test {

std::optional<OpenApi> OpenApi::load(std::string_view file) {
  const auto path = corpus_path("specs/" + std::string(file));
  if (!path) return std::nullopt;
  OpenApi api;
  std::string& text = api.options_.documents["urn:holdfast:openapi"] = read_file(*path);
  // OpenAI's branches overlap: an ordinary input message fits two of them.
  if (file.starts_with("openai")) {
    for (std::size_t at = 0; (at = text.find(R"("oneOf")", at)) != std::string::npos;)
      text.replace(at + 1, 3, "any");
  }
  return api;
}

std::string OpenApi::check(const std::string& pointer, std::string_view text) {
  std::shared_ptr<const schema::Schema>& schema = compiled_[pointer];
  if (!schema) {
    const auto compiled = schema::compile(R"({"$ref":"urn:holdfast:openapi#)" + pointer + "\"}", options_);
    if (!compiled) throw std::runtime_error(compiled.error().pointer + ": " + compiled.error().message);
    schema = *compiled;
  }
  json::Document document;
  const auto value = document.parse_copy(text);
  if (!value) return value.error().message;
  const auto violation = schema->validate(*value);
  return violation ? violation->pointer + ": " + violation->message : "";
}

}  // namespace holdfast::test
