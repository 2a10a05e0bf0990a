#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bench/client/api.hpp"
#include "bench/load/histogram.hpp"
#include "core/json/document.hpp"
#include "proxy/http/client.hpp"

namespace holdfast::bench {

struct Load {
  http::Origin origin;
  http::Deadlines deadlines;
  const ClientApi* api = nullptr;
  std::string key;
  std::function<Buffer()> next_body;
  /// What is wrong with an answer that is whole and no error; empty if nothing is. Optional.
  std::function<std::string(const Transcript&)> check;

  std::size_t concurrency = 1;  ///< the most requests in flight
  /// Requests a second; 0 starts one whenever one ends. Times count from when a request was due, so a
  /// server that holds requests back is charged for the wait.
  double rate = 0;
  std::uint64_t count = std::numeric_limits<std::uint64_t>::max();
  http::Clock::duration duration = std::chrono::hours(24);  ///< after it, no more requests fall due
};

struct Tally {
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::map<std::string, std::uint64_t> failures;  ///< by cause, of which a bounded number are told apart
  std::uint64_t output_tokens = 0;                ///< as reported, or else one for each event
  Histogram first_token;
  Histogram inter_token;
  Histogram total;  ///< of requests that succeeded
  http::Clock::time_point since = http::Clock::now();
};

/// Sends a load while its loop runs, and stops the loop when all of it has been answered.
class Generator {
 public:
  Generator(http::Loop& loop, Load load);
  ~Generator();
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;

  [[nodiscard]] const Tally& tally() const { return tally_; }
  /// Returns the tally so far and starts a new one.
  Tally take_tally() { return std::exchange(tally_, {}); }
  [[nodiscard]] std::size_t in_flight() const { return slots_.size() - free_.size(); }

 private:
  class Slot;

  void start_due();

  http::Loop& loop_;
  Load load_;
  std::string fields_;
  http::Client client_;
  http::Timer timer_;
  json::Document document_;
  std::vector<std::unique_ptr<Slot>> slots_;
  std::vector<Slot*> free_;
  http::Clock::time_point start_ = http::Clock::now();
  std::uint64_t started_ = 0;
  Tally tally_;
};

}  // namespace holdfast::bench
