#pragma once

#include <string>
#include <string_view>

#include "bench/upstream/api.hpp"

/// What Chat Completions and Responses have in common.
namespace holdfast::bench::openai {

inline constexpr std::string_view kUsualFields =
    "openai-version: 2020-10-01\r\n"
    "x-ratelimit-limit-requests: 10000\r\n"
    "x-ratelimit-limit-tokens: 30000000\r\n"
    "x-ratelimit-remaining-requests: 9999\r\n"
    "x-ratelimit-remaining-tokens: 29999712\r\n"
    "x-ratelimit-reset-requests: 6ms\r\n"
    "x-ratelimit-reset-tokens: 0s\r\n";

/// Reads the model, the stream flag, the tools, the tool choice and the output `format`.
Prompt read(json::Value body, json::Value format);

/// The text of content that is a string or a list of parts.
std::string text_of(json::Value content);

void write_error(int status, const ApiError& error, json::Writer out);

/// Random letters that pad a delta to a multiple of 16 bytes, to hide its length.
std::string obfuscation(std::string_view delta, Random& random);

std::size_t output_tokens(const Answer& answer);
std::size_t reasoning_tokens(const Answer& answer);

}  // namespace holdfast::bench::openai
