#include "tests/support/client.hpp"

#include <sstream>

namespace holdfast::test {

std::vector<std::string> data_lines(std::string_view stream) {
  constexpr std::string_view kPrefix = "data: ";
  std::istringstream text{std::string(stream)};
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with(kPrefix)) lines.push_back(line.substr(kPrefix.size()));
  }
  return lines;
}

}  // namespace holdfast::test
