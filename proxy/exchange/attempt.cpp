#include "proxy/exchange/attempt.hpp"

#include <fmt/core.h>

namespace holdfast {
namespace {

constexpr std::chrono::milliseconds kLastChunkGrace{500};
constexpr std::size_t kLargestPreamble = std::size_t{1} << 20U;

Failure failure_of(const http::CallError& error, std::string_view link, bool had_head) {
  using enum http::CallError::Kind;
  Code code = Code::upstream_error;
  if (error.kind == timeout || error.kind == connect_timeout) code = Code::upstream_timeout;
  if (error.kind == closed && had_head) code = Code::upstream_stream_cut;
  return {.code = code, .message = fmt::format("The call to {} failed: {}.", link, error.message)};
}

/// Some upstreams quote the key that they refuse.
void redact(std::string& text, std::string_view secret) {
  constexpr std::size_t kShortestSecret = 8;
  if (secret.size() < kShortestSecret) return;
  for (std::size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
    text.replace(at, secret.size(), "[redacted]");
  }
}

}  // namespace

Attempt::Attempt(Owner& owner, const Admission& admission, AttemptRecord& record, AnswerEncoder& encoder,
                 std::string_view id)
    : owner_(owner),
      admission_(admission),
      record_(record),
      encoder_(encoder),
      guards_(admission.request, admission.contract,
              guard_options(admission.request, record.candidate->target,
                            record.candidate->link->facts.counting, record.candidate->input, id),
              *this, record.findings) {}

void Attempt::start(http::Client& client, http::ClientRequest request) {
  record_.called = true;
  call_ = client.call(std::move(request), *this);
}

void Attempt::cancel() {
  call_ = {};
  record_.ended = http::Clock::now();
  if (record_.first_content) record_.usage = guards_.usage_so_far();
}

void Attempt::on_head(int status, const http::Fields& fields) {
  record_.accepted = status / 100 == 2;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const auto [name, value] = fields[index];
    if (http::equals_ignoring_case(name.substr(0, 12), "x-ratelimit-")) {
      http::append_field(passed_fields_, name, value);
    } else if (http::equals_ignoring_case(name, "x-request-id")) {
      http::append_field(passed_fields_, "X-Upstream-Request-Id", value);
    } else if (!record_.accepted && http::equals_ignoring_case(name, "retry-after")) {
      retry_after_ = value;
    }
  }
  reader_.emplace(admission_.request, record_.candidate->target, status, guards_);
}

void Attempt::on_body(PaddedView bytes) {
  owner_.on_output_coming();
  reader_->feed(bytes);
  if (is_over()) report();
}

void Attempt::on_complete() {
  owner_.on_output_coming();
  reader_->finish();
  report();
}

void Attempt::on_error(const http::CallError& error) {
  using enum http::CallError::Kind;
  owner_.on_output_coming();
  if (!reader_) record_.accepted = error.kind != unreachable && error.kind != connect_timeout;
  Failure failure = failure_of(error, record_.candidate->link->name, reader_.has_value());
  reader_ ? reader_->abandon(std::move(failure)) : guards_.on(std::move(failure));
  report();
}

void Attempt::report() {
  // Closing the connection is how a model is told to stop.
  if (record_.ending) {
    call_.release();
  } else if (record_.failure) {
    record_.candidate->target.kind->hangs_if_left_near_end ? call_.release(kLastChunkGrace)
                                                           : void(call_ = {});
  }
  owner_.on_progress();
}

void Attempt::on(const ItemStart& event) {
  sink_for(event.kind == ItemKind::call || event.kind == ItemKind::other).on(event);
}

ContentSink& Attempt::sink_before_content(bool is_content) {
  // A body is not sent before its end, so nothing of it need wait here.
  if (!admission_.request.stream) return encoder_;
  if (!is_content && preamble_.bytes() < kLargestPreamble) return preamble_;
  record_.first_content = http::Clock::now();
  preamble_.drain_to(encoder_);
  return encoder_;
}

void Attempt::on(const End& event) {
  preamble_.drain_to(encoder_);
  record_.ended = http::Clock::now();
  record_.usage = event.usage;
  record_.usage->source = {};
  record_.ending = event.finishes.front().ending;
  // With several choices, one that was cut or refused speaks for the answer.
  for (const Finish& finish : event.finishes) {
    if (finish.ending != Ending::stop && finish.ending != Ending::tool_calls) record_.ending = finish.ending;
  }
  owner_.on_answer(event);
}

void Attempt::on(Failure failure) {
  record_.ended = http::Clock::now();
  if (failure.blame() == Blame::model || record_.first_content) record_.usage = guards_.usage_so_far();
  if (!retry_after_.empty()) failure.retry_after = std::move(retry_after_);
  for (std::string* text :
       {&failure.message, &failure.param, &failure.upstream_code, &failure.upstream_type}) {
    redact(*text, record_.candidate->link->provider->api_key);
  }
  record_.failure = std::move(failure);
}

}  // namespace holdfast
