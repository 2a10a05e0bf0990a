#pragma once

#include <array>
#include <string_view>

#include "core/request.hpp"

namespace holdfast {

/// A top-level field that Chat and Responses spell alike.
struct SharedSetting {
  std::string_view key;
  json::Value Settings::* field;
  json::Type type;
  bool is_bookkeeping = false;  ///< see `KindProfile::takes_bookkeeping_fields`
};

inline constexpr auto kSharedSettings = std::to_array<SharedSetting>({
    {"temperature", &Settings::temperature, json::Type::number},
    {"top_p", &Settings::top_p, json::Type::number},
    {"presence_penalty", &Settings::presence_penalty, json::Type::number},
    {"frequency_penalty", &Settings::frequency_penalty, json::Type::number},
    {"parallel_tool_calls", &Settings::parallel_tool_calls, json::Type::boolean},
    {"store", &Settings::store, json::Type::boolean, true},
    {"metadata", &Settings::metadata, json::Type::object, true},
    {"service_tier", &Settings::service_tier, json::Type::string, true},
    {"prompt_cache_key", &Settings::prompt_cache_key, json::Type::string, true},
    {"prompt_cache_retention", &Settings::prompt_cache_retention, json::Type::string, true},
    {"safety_identifier", &Settings::safety_identifier, json::Type::string, true},
    {"user", &Settings::user, json::Type::string, true},
});

}  // namespace holdfast
