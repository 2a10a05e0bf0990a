#pragma once

#include "dialects/dialect.hpp"

/// Google's generateContent API, as an upstream only. The functions are those of dialects/dialect.hpp.
namespace holdfast::gemini {

std::expected<Outbound, Failure> encode_request(const Request& request, const Target& target);
std::unique_ptr<AnswerDecoder> make_decoder(const Request& request, const Target& target, EventSink& sink);

}  // namespace holdfast::gemini
