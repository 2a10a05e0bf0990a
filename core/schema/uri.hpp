#pragma once

#include <string>
#include <string_view>

/// All that schemas need of Boost.URL, whose headers are slow to compile.
namespace holdfast::schema {

/// `reference` made absolute. One that is no URI reference, such as a name with spaces, stands for itself.
std::string resolve_uri(std::string_view base, std::string_view reference);

/// `text` itself if it holds a `%` that starts no escape.
std::string percent_decoded(std::string_view text);

}  // namespace holdfast::schema
