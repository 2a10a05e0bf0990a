// Runs during the build, and turns a vocabulary or Unicode's categories into a table for tables.S.

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iostream>
#include <memory>
#include <stdexcept>

#include <openssl/evp.h>

#include "core/tokens/characters.hpp"
#include "core/tokens/compile.hpp"

namespace holdfast::tokens {
namespace {

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  if (size < 0) throw std::invalid_argument("a token is not base64");
  bytes.resize(size - std::ranges::count(text, '='));
  return bytes;
}

/// A .tiktoken file has a line per token: its bytes in base64, and its rank.
std::vector<std::string> read_tokens(std::istream& in) {
  std::vector<std::string> tokens;
  std::string text;
  for (std::size_t rank = 0; in >> text >> rank;) {
    if (rank != tokens.size()) throw std::invalid_argument("the ranks are not consecutive");
    tokens.push_back(from_base64(text));
  }
  return tokens;
}

/// Takes `\uXXXX` or `\u{XXXXX}` off the front of `text`.
char32_t take_code_point(std::string_view& text) {
  text.remove_prefix(text.starts_with("\\u{") ? 3 : 2);
  std::uint32_t code = 0;
  text = {std::from_chars(text.begin(), text.end(), code, 16).ptr, text.end()};
  if (text.starts_with('}')) text.remove_prefix(1);
  return code;
}

/// Adds `trait` to the code points that the character class called `name` lists.
void mark(std::vector<Traits>& traits, std::string_view source, std::string_view name, Traits trait) {
  const std::size_t found = source.find(name);
  if (found == std::string_view::npos) throw std::invalid_argument(std::string(name) + " is missing");
  for (std::string_view rest = source.substr(source.find('`', found) + 1); rest.starts_with("\\u");) {
    const char32_t first = take_code_point(rest);
    char32_t last = first;
    if (rest.starts_with('-')) last = take_code_point(rest = rest.substr(1));
    for (char32_t code = first; code <= last; ++code) traits.at(code) |= trait;
  }
}

std::vector<Traits> read_traits(std::istream& in) {
  std::string source;
  std::getline(in, source, '\0');
  std::vector<Traits> traits(CharacterTable::kCodePoints);
  mark(traits, source, "UNICODE_16_LETTER_RANGES", kLetter);
  mark(traits, source, "UNICODE_16_NUMBER_RANGES", kNumber);
  mark(traits, source, "UNICODE_16_O200K_UPPER_RANGES", kUpper);
  mark(traits, source, "UNICODE_16_O200K_LOWER_RANGES", kLower);
  constexpr std::u32string_view kWhiteSpace =
      U"\t\n\v\f\r \x85\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
      U"\u2028\u2029\u202f\u205f\u3000";
  for (const char32_t code : kWhiteSpace) traits[code] = kSpace;
  traits['\n'] = traits['\r'] = kSpace | kNewline;
  for (Traits& each : traits) {
    if ((each & (kSpace | kLetter | kNumber)) == 0) each |= kSymbol;
  }
  return traits;
}

std::unique_ptr<CharacterTable> paginate(std::span<const Traits> traits) {
  auto table = std::make_unique<CharacterTable>();
  std::size_t used = 0;
  for (std::size_t number = 0; number < table->page_of.size(); ++number) {
    CharacterTable::Page& page = table->pages.at(used);
    std::ranges::copy(traits.subspan(number * page.size(), page.size()), page.begin());
    const std::size_t first_equal = std::ranges::find(table->pages, page) - table->pages.begin();
    table->page_of[number] = static_cast<std::uint8_t>(first_equal);
    if (first_equal == used) ++used;
  }
  return table;
}

void write(const char* path, std::span<const std::byte> bytes) {
  std::ofstream out(path, std::ios::binary);
  out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  if (!out.flush()) throw std::runtime_error(std::string("cannot write ") + path);
}

void generate(const char* source, const char* target) {
  std::ifstream in(source);
  if (!in) throw std::runtime_error("cannot be read");
  if (std::string_view(source).ends_with(".tiktoken")) {
    const VocabularyImage image = compile_vocabulary(read_tokens(in));
    write(target, std::as_bytes(std::span(image)));
  } else {
    write(target, std::as_bytes(std::span(paginate(read_traits(in)).get(), 1)));
  }
}

}  // namespace
}  // namespace holdfast::tokens

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: holdfast_token_generator SOURCE TABLE\n";
    return 2;
  }
  try {
    holdfast::tokens::generate(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::cerr << argv[1] << ": " << error.what() << '\n';
    return 1;
  }
}
