#pragma once

#include "dialects/dialect.hpp"

/// Anthropic's Messages API. The functions are those of dialects/dialect.hpp.
namespace holdfast::messages {

std::expected<Request, Failure> decode_request(json::Value body);
std::expected<Outbound, Failure> encode_request(const Request& request, const Target& target);
std::unique_ptr<AnswerDecoder> make_decoder(const Request& request, const Target& target, EventSink& sink);
std::unique_ptr<AnswerEncoder> make_encoder(const Request& request, const Target& target, const Stamp& stamp,
                                            Buffer& out);

/// `encode_request` between equal APIs.
std::expected<Outbound, Failure> copy_request(const Request& request, const Target& target);

}  // namespace holdfast::messages
