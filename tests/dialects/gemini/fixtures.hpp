#pragma once

#include <string>

#include "tests/support/wire.hpp"

/// Short ways to write what goes to Gemini and what comes back.
namespace holdfast::test::gemini {

inline Passage link_for(Api client, std::string request, std::string model = "gemini-3.5-flash") {
  return {client, std::move(request), Api::gemini, Kind::gemini, std::move(model)};
}

/// A chunk or a whole answer. `more` is further members, each with a comma before it.
inline std::string candidate(const std::string& parts, const std::string& reason = "",
                             const std::string& more = "") {
  const std::string finish = reason.empty() ? "" : R"(,"finishReason":")" + reason + '"';
  return R"({"candidates":[{"content":{"parts":[)" + parts + R"(],"role":"model"})" + finish + "}]" + more +
         "}";
}

inline std::string signed_with(const std::string& signature) {
  return signature.empty() ? "" : R"(,"thoughtSignature":")" + signature + '"';
}

inline std::string text_part(std::string_view text, const std::string& signature = "") {
  return R"({"text":)" + json_text(text) + signed_with(signature) + "}";
}

inline std::string call_part(const std::string& city, const std::string& signature = "") {
  return R"({"functionCall":{"name":"weather","args":{"city":")" + city + "\"}}" + signed_with(signature) +
         "}";
}

}  // namespace holdfast::test::gemini
