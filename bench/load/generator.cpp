#include "bench/load/generator.hpp"

#include <optional>

#include <fmt/core.h>

#include "bench/client/reader.hpp"

namespace holdfast::bench {
namespace {

using http::Clock;

constexpr std::size_t kMaxCauses = 16;

}  // namespace

/// Carries one request after another.
class Generator::Slot final : public http::ResponseSink {
 public:
  explicit Slot(Generator& owner) : owner_(owner) {}
  virtual ~Slot() = default;

  void start(Clock::time_point due) {
    last_output_ = due_ = due;
    outputs_ = arrived_ = 0;
    const Load& load = owner_.load_;
    call_ = owner_.client_.call({.path = load.api->path, .fields = owner_.fields_, .body = load.next_body()},
                                *this);
  }

 private:
  void on_head(int status, const http::Fields& fields) override {
    status_ = status;
    reader_.emplace(*owner_.load_.api, fields.find("content-type").value_or(""), owner_.document_);
  }

  void on_body(PaddedView bytes) override { arrived_ += reader_->feed(bytes); }

  /// Events that came in one read came at one time.
  void on_caught_up() override {
    if (arrived_ == 0) return;
    Tally& tally = owner_.tally_;
    const Clock::time_point now = Clock::now();
    (outputs_ == 0 ? tally.first_token : tally.inter_token).add(now - std::exchange(last_output_, now));
    tally.inter_token.add({}, arrived_ - 1);
    outputs_ += std::exchange(arrived_, 0);
  }

  void on_complete() override {
    on_caught_up();
    const Clock::duration total = Clock::now() - due_;
    const Transcript& transcript = reader_->finish();
    if (const std::string fault = fault_in(transcript); !fault.empty()) return fail(fault);
    Tally& tally = owner_.tally_;
    ++tally.succeeded;
    tally.total.add(total);
    tally.output_tokens += transcript.output_tokens.value_or(outputs_);
    end();
  }

  void on_error(const http::CallError& error) override { fail(error.message); }

  [[nodiscard]] std::string fault_in(const Transcript& transcript) const {
    if (status_ != 200 || !transcript.error.empty())
      return fmt::format("HTTP {} {}", status_, transcript.error);
    if (!transcript.terminated) return "the stream ended without its last event";
    return owner_.load_.check ? owner_.load_.check(transcript) : "";
  }

  void fail(const std::string& cause) {
    Tally& tally = owner_.tally_;
    ++tally.failed;
    ++tally.failures[tally.failures.size() < kMaxCauses || tally.failures.contains(cause) ? cause : "other"];
    end();
  }

  void end() {
    owner_.free_.push_back(this);
    owner_.start_due();
  }

  Generator& owner_;
  std::optional<ReplyReader> reader_;
  Clock::time_point due_;
  Clock::time_point last_output_;
  std::size_t outputs_ = 0;
  std::size_t arrived_ = 0;  ///< outputs of the read in hand
  int status_ = 0;
  http::Call call_;
};

Generator::Generator(http::Loop& loop, Load load)
    : loop_(loop),
      load_(std::move(load)),
      client_(loop, load_.origin, load_.deadlines),
      timer_(loop, [this] { start_due(); }) {
  Buffer fields("Content-Type: application/json\r\nUser-Agent: holdfast-bench\r\n");
  const ClientApi& api = *load_.api;
  fields.append(api.fields);
  if (!load_.key.empty()) http::append_field(fields, api.key_field, std::string(api.key_prefix) + load_.key);
  fields_ = fields.view();
  timer_.set(start_);
}

Generator::~Generator() = default;

void Generator::start_due() {
  const Clock::time_point now = Clock::now();
  for (; started_ < load_.count; ++started_) {
    const std::chrono::duration<double> offset(load_.rate > 0 ? static_cast<double>(started_) / load_.rate
                                                              : 0);
    const Clock::time_point due = load_.rate > 0 ? start_ + std::chrono::round<Clock::duration>(offset) : now;
    if (due - start_ >= load_.duration) break;
    if (due > now) return timer_.set(due);
    if (in_flight() == load_.concurrency) return;
    if (free_.empty()) free_.push_back(slots_.emplace_back(std::make_unique<Slot>(*this)).get());
    free_.back()->start(due);
    free_.pop_back();
  }
  if (in_flight() == 0) loop_.stop();
}

}  // namespace holdfast::bench
