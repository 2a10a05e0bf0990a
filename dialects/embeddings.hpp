#pragma once

#include "core/tokens/input.hpp"
#include "dialects/dialect.hpp"

/// OpenAI's embeddings API, which is the same on both sides: bodies are checked and passed on.
namespace holdfast::embeddings {

/// The result has only its `body` and `models`.
std::expected<Request, Failure> decode_request(json::Value body);

/// How many vectors the request asks for.
std::size_t input_count(const Request& request);

/// `tokens` is for all the inputs, and `lower_bound` for the longest, as a model's limit is for each.
tokens::InputCount count_input(const Request& request, const tokens::Rules& rules);

std::expected<Outbound, Failure> encode_request(const Request& request, const Target& target);

/// Checks that `body` has a vector for each input. If so, it is left as an open JSON object with its usage,
/// which is `counted` where the upstream gave none.
std::expected<Usage, Failure> read_answer(int status, Buffer& body, std::size_t inputs,
                                          std::uint64_t counted);

/// Closes what `read_answer` left open.
void finish_answer(Buffer& body, std::string_view receipt);

}  // namespace holdfast::embeddings
