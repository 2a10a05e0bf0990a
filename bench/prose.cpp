#include "bench/prose.hpp"

#include <algorithm>

namespace holdfast::bench {
namespace {

constexpr std::string_view kWords =
    " the customer was charged twice for an order that never left our warehouse and wants a refund before"
    " next week because their account is already over its limit we checked payment records from both days"
    " found one request had been sent again after timeout so service created second invoice with same"
    " reference please confirm which card should receive money then close this ticket once bank replies"
    " support also noticed delivery address changed during checkout while stock numbers were still wrong in"
    " regional database engineers believe recent migration dropped index making queries slow under heavy"
    " load they plan to restore it tonight monitor latency through morning write short report about what"
    " happened how long users waited where alerts failed nobody lost data but several exports finished late"
    " finance asked whether monthly totals can be trusted until audit completes manager approved temporary"
    " credit explained policy offered call if anything remains unclear parser reads each line into buffer"
    " validates header returns error when length exceeds configured maximum tests cover empty input unicode"
    " names concurrent writers release branch builds cleanly on every platform except older compilers";

bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || (c & 0x80) != 0;
}

}  // namespace

std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  tokens.reserve(text.size() / 4);
  while (!text.empty()) {
    std::size_t end = text.size() > 1 && text.front() == ' ' ? 1 : 0;
    const bool letters = is_letter(text[end++]);
    while (end < text.size() && text[end] != ' ' && is_letter(text[end]) == letters) ++end;
    tokens.push_back(text.substr(0, end));
    text.remove_prefix(end);
  }
  return tokens;
}

std::string_view word(Random& random) {
  static const std::vector<std::string_view> words = tokens_of(kWords);
  return random.pick(words).substr(1);
}

std::string prose(std::size_t tokens, Random& random) {
  std::string text;
  text.reserve(tokens * 8);
  std::size_t words_in_clause = 0;
  for (std::size_t left = tokens; left > 0; --left) {
    if (words_in_clause > 3 && left > 3 && random.below(6) == 0) {
      text += random.below(3) == 0 ? ',' : '.';
      words_in_clause = 0;
      continue;
    }
    const bool starts_sentence = text.empty() || text.back() == '.';
    if (!text.empty()) text += ' ';
    const std::size_t start = text.size();
    text += word(random);
    if (starts_sentence) text[start] -= 'a' - 'A';
    ++words_in_clause;
  }
  return text;
}

}  // namespace holdfast::bench
