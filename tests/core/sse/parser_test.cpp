#include "core/sse/parser.hpp"

#include <string>
#include <vector>

#include <gmock/gmock.h>

namespace holdfast::sse {
namespace {

using Events = std::vector<std::string>;

Events parse(const std::vector<std::string_view>& reads) {
  Parser parser;
  Events events;
  const auto add = [&](const Frame& frame) {
    events.push_back((frame.is_error ? "!" : "") + std::string(frame.data.text));
  };
  for (const std::string_view read : reads) {
    const Buffer bytes(read);
    parser.feed(bytes.padded());
    while (const auto frame = parser.next()) add(*frame);
  }
  if (const auto frame = parser.finish()) add(*frame);
  return events;
}

void expect_events(std::string_view stream, const Events& expected) {
  for (std::size_t first = 0; first <= stream.size(); ++first) {
    for (std::size_t second = first; second <= stream.size(); ++second) {
      ASSERT_EQ(parse({stream.substr(0, first), stream.substr(first, second - first), stream.substr(second)}),
                expected)
          << "cut at " << first << " and " << second;
    }
  }
}

TEST(SseParser, TakesEveryLineEnd) {
  expect_events("data: a\n\ndata: b\r\n\r\ndata:c\r\rdata:  d\n\r\n", {"a", "b", "c", " d"});
}

TEST(SseParser, SkipsCommentsOtherFieldsAndAByteOrderMark) {
  expect_events(
      "\xef\xbb\xbf"
      "data: 한\n\n: ping\n\nid: 1\nevent: x\ndata: b\nretry: 5\n\nevent: y\n\ndata:\n\n",
      {"한", "b"});
}

TEST(SseParser, JoinsDataLines) {
  expect_events("data: a\ndata:\n: note\ndata: b\n\ndata: c\n\n", {"a\n\nb", "c"});
}

TEST(SseParser, MarksErrorEvents) {
  expect_events("event: error\ndata: a\n\ndata: b\n\n", {"!a", "b"});
}

TEST(SseParser, HandsOverAnUnfinishedLastEvent) {
  expect_events("data: a\n\ndata: b", {"a", "b"});
  expect_events("data: a\n\ndata: b\n", {"a", "b"});
}

TEST(SseParser, ReportsWhatAnEndlessEventHolds) {
  Parser parser;
  const Buffer piece("data: 0123\n");
  for (int i = 0; i < 1000; ++i) {
    parser.feed(piece.padded());
    ASSERT_FALSE(parser.next());
  }
  EXPECT_EQ(parser.pending_bytes(), 4999);
}

}  // namespace
}  // namespace holdfast::sse
