#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast::test {

/// A file of the third-party corpus, or nothing when HOLDFAST_CORPUS is not set; the test then skips itself.
std::optional<std::filesystem::path> corpus_path(std::string_view relative);

/// A file under tests/fixtures.
std::filesystem::path fixture_path(std::string_view relative);

/// The bytes of a file, decompressed if it is gzipped. Throws when it cannot be read.
std::string read_file(const std::filesystem::path& path);

std::vector<std::string> read_lines(const std::filesystem::path& path);

}  // namespace holdfast::test
