#include "proxy/access_log.hpp"

#include <algorithm>
#include <array>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <unistd.h>

namespace holdfast {
namespace {

class AccessLogTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(pipe(ends_.data()), 0);
    log.emplace(ends_[1]);
    close(ends_[1]);
  }
  void TearDown() override { close(ends_[0]); }

  /// Blocks until there is something, or the log has closed its end.
  std::string read_some() const {
    std::string bytes(65536, '\0');
    bytes.resize(std::max<ssize_t>(0, read(ends_[0], bytes.data(), bytes.size())));
    return bytes;
  }

  std::string read_all() const {
    std::string all;
    for (std::string more = read_some(); !more.empty(); more = read_some()) all += more;
    return all;
  }

  std::string close_and_read() {
    auto reading = std::async(std::launch::async, [&] { return read_all(); });
    log.reset();
    return reading.get();
  }

  std::optional<AccessLog> log;

 private:
  std::array<int, 2> ends_{};
};

TEST_F(AccessLogTest, ALineAppearsVerbatimWithoutBeingPushed) {
  log->write(R"({"model":"%v {} é"})");
  EXPECT_EQ(read_some(), "{\"model\":\"%v {} é\"}\n");
}

TEST_F(AccessLogTest, KeepsLinesOfAllThreadsWholeAndFlushesAtTheEnd) {
  std::vector<std::jthread> writers(4);
  for (std::jthread& writer : writers) {
    writer = std::jthread([&] {
      for (int i = 0; i < 1000; ++i) log->write(R"({"status":200})");
    });
  }
  writers.clear();
  std::string expected;
  for (int i = 0; i < 4000; ++i) expected += "{\"status\":200}\n";
  EXPECT_EQ(close_and_read(), expected);
}

TEST_F(AccessLogTest, DropsWhatABlockedReaderCannotTakeAndSaysHowMany) {
  const std::string line = "!" + std::string(1022, 'x');
  constexpr std::size_t kLines = 3 * AccessLog::kMaxBacklog / 1024;
  for (std::size_t i = 0; i < kLines; ++i) log->write(line);
  const std::string output = close_and_read();

  constexpr std::string_view kNotice = R"({"event":"access_log_dropped","lines":)";
  std::size_t dropped = 0;
  for (std::size_t at = output.find(kNotice); at != std::string::npos; at = output.find(kNotice, at + 1)) {
    dropped += std::stoul(output.substr(at + kNotice.size(), 10));
  }
  EXPECT_GE(dropped, kLines / 3);
  EXPECT_EQ(std::ranges::count(output, '!') + dropped, kLines);
}

TEST_F(AccessLogTest, ABlockedReaderDoesNotPreventShutdown) {
  log->write(std::string(1'000'000, 'x'));
  log.reset();
  EXPECT_EQ(read_all().size(), 1'000'001);
}

}  // namespace
}  // namespace holdfast
