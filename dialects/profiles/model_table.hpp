#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "dialects/profiles/models.hpp"

// Limits and prices as of 2026-07-02, from the models.dev catalogue (github.com/anomalyco/models.dev, MIT).
// A window that is too small refuses good requests, so aliases that move (`-latest`) are left out, and where
// the catalogue gives two limits the larger stands.

namespace holdfast {

struct ModelRow {
  std::string_view name;
  std::uint32_t context_window;
  std::uint32_t max_input_tokens;  ///< 0 if only the window limits it
  std::uint32_t max_output_tokens;
  Price price;
};

inline constexpr std::array kOpenAiModels{
    ModelRow{"gpt-3.5-turbo", 16'385, 0, 4'096, {0.5, 1.5}},
    ModelRow{"gpt-4", 8'192, 0, 8'192, {30, 60}},
    ModelRow{"gpt-4-turbo", 128'000, 0, 4'096, {10, 30}},
    ModelRow{"gpt-4.1", 1'047'576, 0, 32'768, {2, 8, 0.5}},
    ModelRow{"gpt-4.1-mini", 1'047'576, 0, 32'768, {0.4, 1.6, 0.1}},
    ModelRow{"gpt-4.1-nano", 1'047'576, 0, 32'768, {0.1, 0.4, 0.025}},
    ModelRow{"gpt-4o", 128'000, 0, 16'384, {2.5, 10, 1.25}},
    ModelRow{"gpt-4o-2024-05-13", 128'000, 0, 4'096, {5, 15}},
    ModelRow{"gpt-4o-mini", 128'000, 0, 16'384, {0.15, 0.6, 0.075}},
    ModelRow{"gpt-5", 400'000, 272'000, 128'000, {1.25, 10, 0.125}},
    ModelRow{"gpt-5-codex", 400'000, 272'000, 128'000, {1.25, 10, 0.125}},
    ModelRow{"gpt-5-mini", 400'000, 272'000, 128'000, {0.25, 2, 0.025}},
    ModelRow{"gpt-5-nano", 400'000, 272'000, 128'000, {0.05, 0.4, 0.005}},
    ModelRow{"gpt-5-pro", 400'000, 0, 272'000, {15, 120}},
    ModelRow{"gpt-5.1", 400'000, 272'000, 128'000, {1.25, 10, 0.125}},
    ModelRow{"gpt-5.1-codex", 400'000, 272'000, 128'000, {1.25, 10, 0.125}},
    ModelRow{"gpt-5.1-codex-max", 400'000, 272'000, 128'000, {1.25, 10, 0.125}},
    ModelRow{"gpt-5.1-codex-mini", 400'000, 272'000, 128'000, {0.25, 2, 0.025}},
    ModelRow{"gpt-5.2", 400'000, 272'000, 128'000, {1.75, 14, 0.175}},
    ModelRow{"gpt-5.2-codex", 400'000, 272'000, 128'000, {1.75, 14, 0.175}},
    ModelRow{"gpt-5.2-pro", 400'000, 272'000, 128'000, {21, 168}},
    ModelRow{"gpt-5.3-codex", 400'000, 272'000, 128'000, {1.75, 14, 0.175}},
    ModelRow{"gpt-5.4", 1'050'000, 922'000, 128'000, {2.5, 15, 0.25}},
    ModelRow{"gpt-5.4-mini", 400'000, 272'000, 128'000, {0.75, 4.5, 0.075}},
    ModelRow{"gpt-5.4-nano", 400'000, 272'000, 128'000, {0.2, 1.25, 0.02}},
    ModelRow{"gpt-5.4-pro", 1'050'000, 922'000, 128'000, {30, 180}},
    ModelRow{"gpt-5.5", 1'050'000, 922'000, 128'000, {5, 30, 0.5}},
    ModelRow{"gpt-5.5-pro", 1'050'000, 922'000, 128'000, {30, 180}},
    ModelRow{"o1", 200'000, 0, 100'000, {15, 60, 7.5}},
    ModelRow{"o1-pro", 200'000, 0, 100'000, {150, 600}},
    ModelRow{"o3", 200'000, 0, 100'000, {2, 8, 0.5}},
    ModelRow{"o3-mini", 200'000, 0, 100'000, {1.1, 4.4, 0.55}},
    ModelRow{"o3-pro", 200'000, 0, 100'000, {20, 80}},
    ModelRow{"o4-mini", 200'000, 0, 100'000, {1.1, 4.4, 0.275}},
};

/// Sonnet 4 and 4.5 have the window that a beta header opens, so that nothing that might fit is refused.
inline constexpr std::array kAnthropicModels{
    ModelRow{"claude-fable-5", 1'000'000, 0, 128'000, {10, 50, 1, 12.5}},
    ModelRow{"claude-haiku-4-5", 200'000, 0, 64'000, {1, 5, 0.1, 1.25}},
    ModelRow{"claude-opus-4", 200'000, 0, 32'000, {15, 75, 1.5, 18.75}},
    ModelRow{"claude-opus-4-1", 200'000, 0, 32'000, {15, 75, 1.5, 18.75}},
    ModelRow{"claude-opus-4-5", 200'000, 0, 64'000, {5, 25, 0.5, 6.25}},
    ModelRow{"claude-opus-4-6", 1'000'000, 0, 128'000, {5, 25, 0.5, 6.25}},
    ModelRow{"claude-opus-4-7", 1'000'000, 0, 128'000, {5, 25, 0.5, 6.25}},
    ModelRow{"claude-opus-4-8", 1'000'000, 0, 128'000, {5, 25, 0.5, 6.25}},
    ModelRow{"claude-sonnet-4", 1'000'000, 0, 64'000, {3, 15, 0.3, 3.75}},
    ModelRow{"claude-sonnet-4-5", 1'000'000, 0, 64'000, {3, 15, 0.3, 3.75}},
    ModelRow{"claude-sonnet-4-6", 1'000'000, 0, 128'000, {3, 15, 0.3, 3.75}},
    ModelRow{"claude-sonnet-5", 1'000'000, 0, 128'000, {2, 10, 0.2, 2.5}},
};

inline constexpr std::array kGeminiModels{
    ModelRow{"gemini-2.5-flash", 1'048'576, 0, 65'536, {0.3, 2.5, 0.03}},
    ModelRow{"gemini-2.5-flash-lite", 1'048'576, 0, 65'536, {0.1, 0.4, 0.01}},
    ModelRow{"gemini-2.5-pro", 1'048'576, 0, 65'536, {1.25, 10, 0.125}},
    ModelRow{"gemini-3-flash-preview", 1'048'576, 0, 65'536, {0.5, 3, 0.05}},
    ModelRow{"gemini-3.1-flash-lite", 1'048'576, 0, 65'536, {0.25, 1.5, 0.025}},
    ModelRow{"gemini-3.1-pro-preview", 1'048'576, 0, 65'536, {2, 12, 0.2}},
    ModelRow{"gemini-3.5-flash", 1'048'576, 0, 65'536, {1.5, 9, 0.15}},
};

}  // namespace holdfast
