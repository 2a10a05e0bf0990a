#include "core/schema/schema.hpp"

#include <utility>

#include "core/schema/program.hpp"
#include "core/schema/validator.hpp"

namespace holdfast::schema {

Schema::Schema(std::unique_ptr<const Program> program) : program_(std::move(program)) {}

Schema::~Schema() = default;

std::optional<Violation> Schema::validate(json::Value instance, NodeId node) const {
  Validator validator(*program_, instance);
  const Fault* fault = validator.run(node);
  if (fault == nullptr) return std::nullopt;
  return explain(*fault, instance);
}

std::uint64_t Schema::version() const {
  return program_->version;
}

std::span<const std::string_view> Schema::keywords() const {
  return program_->keywords;
}

std::size_t Schema::footprint() const {
  return program_->footprint;
}

const Schema& any_object() {
  static const std::shared_ptr<const Schema> schema = compile(R"({"type":"object"})").value();
  return *schema;
}

}  // namespace holdfast::schema
