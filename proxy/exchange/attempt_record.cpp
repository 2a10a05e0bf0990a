#include "proxy/exchange/attempt_record.hpp"

namespace holdfast {

std::string_view AttemptRecord::outcome() const {
  if (failure) return failure->cause != Cause::other ? name_of(failure->cause) : facts_of(failure->code).name;
  if (!ending) return "cancelled";
  if (ending == Ending::length) return "truncated";
  return ending == Ending::refusal || ending == Ending::filtered ? "refusal" : "ok";
}

std::optional<double> AttemptRecord::cost() const {
  const std::optional<Price>& price = candidate->link->facts.price;
  if (!price || !usage) return std::nullopt;
  const auto charge = [](std::uint64_t tokens, double per_million) {
    return static_cast<double>(tokens) * per_million;
  };
  const std::uint64_t fresh = usage->input.value_or(0) - usage->cached - usage->cache_write;
  return (charge(fresh, price->input) + charge(usage->cached, price->cache_read.value_or(price->input)) +
          charge(usage->cache_write - usage->long_cache_write, price->cache_write.value_or(price->input)) +
          charge(usage->long_cache_write, 2 * price->input) +
          charge(usage->output.value_or(0), price->output)) /
         1e6;
}

std::optional<SchemaMode> schema_mode_of(const Admission& admission, const AttemptRecord& attempt) {
  const KindProfile& kind = *attempt.candidate->target.kind;
  const OutputFormat& format = admission.request.format;
  if (format.kind == OutputFormat::Kind::text) {
    const auto keywords = admission.contract.strict_tool_keywords();
    if (keywords.empty()) return std::nullopt;
    return attempt.strictness_dropped ? SchemaMode::validated_only : schema_mode(kind, keywords, true);
  }
  const auto& schema = admission.contract.output().schema;
  if (!schema || attempt.format_in_prompt) return SchemaMode::validated_only;
  return schema_mode(kind, schema->keywords(),
                     format.strict.is_true() || format.kind == OutputFormat::Kind::json_object);
}

}  // namespace holdfast
