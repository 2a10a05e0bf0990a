#include "proxy/exchange/errand.hpp"

#include "proxy/exchange/receipt.hpp"

namespace holdfast {
namespace {

/// What nginx logs for a client that left.
constexpr int kClientClosed = 499;

}  // namespace

Errand::Errand(const RequestContext& context, Admission::Job job, http::Body body) : context_(context) {
  admission_->job = job;
  admission_->api = context.api();
  admission_->key = context.key();
  admission_->body = std::move(body);
}

Errand::~Errand() {
  if (!closed_) close(kClientClosed, nullptr);
}

void Errand::start(std::unique_ptr<Errand> errand) {
  Errand& started = *errand;
  started.reply().adopt(std::move(errand));
  started.admit();
}

void Errand::admit() {
  Worker& worker = context_.worker();
  if (admission_->body.bytes.size() <= kLargestBodyOnLoop) {
    admission_->admit(worker.links);
    return proceed();
  }
  const auto work = [&config = worker.config, admission = admission_] {
    LinkTable links(config);
    admission->admit(links);
  };
  run_beside_loop(work, [this] { proceed(); });
}

void Errand::proceed() {
  admitted_ = true;
  if (const std::optional<Failure>& refusal = admission_->refusal) {
    return close(context_.send_error(*refusal), &*refusal);
  }
  plan_.emplace(*admission_, context_);
  on_admitted();
}

void Errand::run_beside_loop(std::function<void()> work, std::function<void()> then) {
  if (!presence_) presence_ = std::make_shared<bool>();
  Worker& worker = context_.worker();
  worker.background.post([&loop = worker.loop, work = std::move(work), then = std::move(then),
                          presence = std::weak_ptr(presence_)] {
    if (presence.expired()) return;
    work();
    loop.post([then, presence] {
      if (!presence.expired()) then();
    });
  });
}

Buffer Errand::receipt_of(const AttemptRecord& shown) const {
  Buffer receipt;
  write_receipt(receipt, *admission_, plan_->attempts(), shown);
  return receipt;
}

void Errand::send_failure(std::string_view passed_fields) {
  const AttemptRecord& shown = plan_->failure_to_show();
  const auto later = plan_->attempts().subspan(&shown - plan_->attempts().data() + 1);
  Buffer lines;
  append_attempt_fields(lines, *admission_, shown, true);
  if (shown.called && std::ranges::none_of(later, &AttemptRecord::called)) lines.append(passed_fields);
  close(context_.send_error(*shown.failure, receipt_of(shown).view(), lines.view()), &*shown.failure);
}

void Errand::close(int status, const Failure* failure) {
  closed_ = true;
  Account account = context_.account(status, failure);
  if (admission_->job == Admission::Job::embed) account.api = "embeddings";
  if (admission_->job == Admission::Job::count_tokens) account.api = "count_tokens";
  if (admitted_) account.admission = admission_.get();
  if (plan_) account.attempts = plan_->attempts();
  settle(context_.worker(), account);
}

}  // namespace holdfast
