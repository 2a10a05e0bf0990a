#include "bench/client/fresh_bodies.hpp"

#include "bench/prose.hpp"

namespace holdfast::bench {

FreshBodies::FreshBodies(const ClientApi& api, Question question, std::size_t new_tokens, std::size_t seed)
    : new_tokens_(new_tokens), random_(seed) {
  const std::string marker = random_.letters(32);
  question.history.push_back({"user", marker});
  const std::string body = api.body_of(question);
  before_ = body.substr(0, body.find(marker));
  after_ = body.substr(before_.size() + marker.size());
}

Buffer FreshBodies::next() {
  Buffer body;
  body.append(before_, "Case ", random_.hex(10), ": ", prose(new_tokens_, random_), after_);
  return body;
}

}  // namespace holdfast::bench
