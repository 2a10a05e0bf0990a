#include "proxy/exchange/exchange.hpp"

#include <ctime>

#include "proxy/exchange/attempt.hpp"
#include "proxy/exchange/plan.hpp"
#include "proxy/exchange/receipt.hpp"

namespace holdfast {
namespace {

/// Counting a larger body that is new to us would hold up the loop's other streams for milliseconds.
constexpr std::size_t kLargestBodyOnLoop = std::size_t{256} << 10U;
constexpr std::size_t kLargestSpareOutput = std::size_t{1} << 20U;
/// What nginx logs for a client that left.
constexpr int kClientClosed = 499;

class Exchange final : public http::Task, Attempt::Owner {
 public:
  Exchange(const RequestContext& context, http::Body body) : context_(context) {
    admission_->api = context.api();
    admission_->body = std::move(body);
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  ~Exchange() override {
    if (settled_) return;
    if (attempt_) attempt_->cancel();
    close(kClientClosed, nullptr);
  }

  void start() {
    Worker& worker = context_.worker();
    if (admission_->body.bytes.size() <= kLargestBodyOnLoop) {
      admission_->admit(worker.links);
      return on_admitted();
    }
    self_ = std::make_shared<Exchange*>(this);
    worker.background.post([&worker, admission = admission_, self = std::weak_ptr(self_)] {
      LinkTable links(worker.config);
      if (!self.expired()) admission->admit(links);
      worker.loop.post([self] {
        if (const auto exchange = self.lock()) (*exchange)->on_admitted();
      });
    });
  }

 private:
  [[nodiscard]] const Request& request() const { return admission_->request; }
  [[nodiscard]] http::Reply& reply() const { return context_.reply(); }

  void on_admitted() {
    admitted_ = true;
    if (const std::optional<Failure>& refusal = admission_->refusal) {
      return close(context_.send_error(*refusal), &*refusal);
    }
    plan_.emplace(*admission_, context_);
    if (request().stream) schedule_heartbeat();
    try_next_link();
  }

  void try_next_link() {
    std::optional<Plan::Step> step = plan_->next();
    if (!step) return fail();
    target_ = step->record.candidate->target;
    if (!head_sent_) {
      output_.clear();
      encoder_ = make_encoder(
          request(), target_,
          {context_.token(), target_.model, std::time(nullptr), step->record.candidate->input.tokens},
          output_);
    }
    // The attempt that failed is still on the stack.
    failed_attempt_ = std::move(attempt_);
    attempt_ = std::make_unique<Attempt>(static_cast<Owner&>(*this), *admission_, step->record, *encoder_,
                                         context_.token());
    attempt_->start(step->client, std::move(step->request));
  }

  void on_output_coming() override {
    if (output_.capacity() == 0) output_.swap(context_.worker().spare_output);
  }

  void on_answer(const End& event) override {
    encoder_->finish(event, receipt_of(plan_->attempts().back()).view(), std::time(nullptr));
  }

  void on_progress() override {
    const AttemptRecord& record = plan_->attempts().back();
    if (record.ending) return succeed();
    if (record.failure) return record.first_content ? fail() : try_next_link();
    if (record.first_content || head_sent_) flush();
    if (output_.empty()) return_output();
  }

  void on_drained() override { attempt_->resume(); }

  void on_wake() override {
    if (reply().congested()) return schedule_heartbeat();
    encoder_->heartbeat();
    flush();
    return_output();
  }

  void schedule_heartbeat() { reply().wake_at(http::Clock::now() + context_.worker().config.heartbeat); }

  void flush() {
    if (output_.empty()) return;
    begin_stream();
    reply().write(output_.view());
    output_.clear();
    schedule_heartbeat();
    if (reply().congested()) attempt_->pause();
  }

  void begin_stream() {
    if (std::exchange(head_sent_, true)) return;
    Buffer lines = answer_fields("text/event-stream; charset=utf-8");
    lines.append("Cache-Control: no-cache\r\nX-Accel-Buffering: no\r\n");
    reply().begin(200, lines.view());
  }

  Buffer answer_fields(std::string_view content_type) {
    Buffer lines = context_.reply_fields(content_type);
    append_attempt_fields(lines, *admission_, plan_->attempts().back(), !request().stream);
    lines.append(attempt_->passed_fields());
    return lines;
  }

  void succeed() {
    if (request().stream) {
      begin_stream();
      reply().finish(output_.view());
    } else {
      reply().send(200, answer_fields("application/json").view(), output_.view());
    }
    close(200, nullptr);
  }

  void fail() {
    const AttemptRecord& shown = plan_->failure_to_show();
    const Failure& failure = *shown.failure;
    const Buffer receipt = receipt_of(shown);
    if (head_sent_ || shown.first_content) {
      begin_stream();
      encoder_->fail(failure, receipt.view());
      reply().finish(output_.view());
      return close(200, &failure);
    }
    Buffer lines;
    append_attempt_fields(lines, *admission_, shown, true);
    if (attempt_ && &shown == &plan_->attempts().back()) lines.append(attempt_->passed_fields());
    close(context_.send_error(failure, receipt.view(), lines.view()), &failure);
  }

  Buffer receipt_of(const AttemptRecord& shown) {
    Buffer receipt;
    write_receipt(receipt, *admission_, plan_->attempts(), shown);
    return receipt;
  }

  void return_output() {
    Buffer& spare = context_.worker().spare_output;
    output_.clear();
    if (output_.capacity() > spare.capacity() && output_.capacity() <= kLargestSpareOutput)
      output_.swap(spare);
    output_ = Buffer();
  }

  void close(int status, const Failure* failure) {
    settled_ = true;
    return_output();
    Account account = context_.account(status, failure);
    if (admitted_) account.admission = admission_.get();
    if (plan_) account.attempts = plan_->attempts();
    settle(context_.worker(), account);
  }

  RequestContext context_;
  std::shared_ptr<Admission> admission_ = std::make_shared<Admission>();
  std::shared_ptr<Exchange*> self_;  ///< tells work beside the loop whether we are still here
  std::optional<Plan> plan_;
  Target target_{};
  Buffer output_;  ///< never more than one read's worth: the upstream pauses while the client is congested
  std::unique_ptr<AnswerEncoder> encoder_;
  std::unique_ptr<Attempt> attempt_;
  std::unique_ptr<Attempt> failed_attempt_;
  bool admitted_ = false;
  bool head_sent_ = false;
  bool settled_ = false;
};

}  // namespace

void start_exchange(const RequestContext& context, http::Body body) {
  auto exchange = std::make_unique<Exchange>(context, std::move(body));
  Exchange& started = *exchange;
  context.reply().adopt(std::move(exchange));
  started.start();
}

}  // namespace holdfast
