#include "tests/support/files.hpp"

#include <array>
#include <cstdlib>
#include <memory>
#include <sstream>
#include <stdexcept>

#include <zlib.h>

namespace holdfast::test {

std::optional<std::filesystem::path> corpus_path(std::string_view relative) {
  const char* root = std::getenv("HOLDFAST_CORPUS");
  if (root == nullptr || *root == '\0') return std::nullopt;
  return std::filesystem::path(root) / relative;
}

std::filesystem::path fixture_path(std::string_view relative) {
  return std::filesystem::path(HOLDFAST_TESTS_DIR) / "fixtures" / relative;
}

std::string read_file(const std::filesystem::path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw std::runtime_error("cannot open " + path.string());
  std::string bytes;
  std::array<char, 65536> block{};
  while (const int size = gzread(file.get(), block.data(), block.size())) {
    if (size < 0) throw std::runtime_error("cannot read " + path.string());
    bytes.append(block.data(), size);
  }
  return bytes;
}

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  std::istringstream text(read_file(path));
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

}  // namespace holdfast::test
