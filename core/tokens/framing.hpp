#pragma once

#include <array>
#include <cstdint>

#include "core/request.hpp"
#include "core/tokens/input.hpp"

namespace holdfast::tokens {

/// The tokens that a provider puts around what the client wrote. No provider publishes them: these are
/// fitted to the usage that OpenAI and Anthropic report.
struct Framing {
  std::uint8_t request = 0;
  std::uint8_t assistant = 0;       ///< beyond `kMessageFraming`
  std::uint8_t call = 0;            ///< a call and its result together, without the name, which both repeat
  std::uint8_t parallel_calls = 0;  ///< once for a turn with several calls
  std::uint16_t tools = 0;
  std::uint8_t parallel_tools = 0;  ///< the instructions for calling several at once
  std::uint8_t required_call = 0;
  std::uint8_t schema = 0;
  std::uint8_t own_message = 0;  ///< for tools or a schema when there is no system message to join
};

inline constexpr std::uint64_t kMessageFraming = 4;

constexpr Framing framing_of(Family family, Api api) {
  // Anthropic adds a system prompt of its own for tools and for a schema.
  if (api == Api::messages)
    return {.request = 3, .call = 65, .tools = 535, .required_call = 100, .schema = 155};
  constexpr std::array<Framing, 3> kChat{{
      {.request = 3, .call = 13, .parallel_calls = 12, .tools = 12, .schema = 9, .own_message = 4},
      {.request = 2, .assistant = 2, .call = 19, .tools = 17, .schema = 10},
      {.request = 2, .assistant = 2, .call = 19, .tools = 18, .parallel_tools = 80, .schema = 10},
  }};
  constexpr std::array<Framing, 3> kResponses{{
      {.request = 3, .call = 11, .tools = 10, .required_call = 9, .schema = 7},
      {.request = 2, .assistant = 2, .call = 17, .tools = 13, .schema = 6},
      {.request = 2, .assistant = 2, .call = 17, .tools = 16, .schema = 6},
  }};
  const std::size_t row = family == Family::gpt_5 ? 2 : family == Family::o_series ? 1 : 0;
  return (api == Api::chat ? kChat : kResponses)[row];
}

}  // namespace holdfast::tokens
