// Whatever an upstream or a client sends, what we send on is well formed and keeps the contract. The seeds
// are the scripted upstream's replies and requests of our own.

#include <random>

#include <gmock/gmock.h>

#include "bench/upstream/upstream.hpp"
#include "core/json/lexical.hpp"
#include "tests/support/client.hpp"
#include "tests/support/wire.hpp"

namespace holdfast::test {
namespace {

using testing::IsEmpty;

/// HOLDFAST_MUTATIONS makes a longer run.
int rounds() {
  const char* wanted = std::getenv("HOLDFAST_MUTATIONS");
  return wanted == nullptr ? 1500 : std::stoi(wanted);
}

std::string request_in(Api api, bool stream) {
  const std::string streamed = stream ? kStreamed : "";
  if (api == Api::chat) {
    return R"({"model":"m","messages":[{"role":"system","content":"Hi"},{"role":"user","content":[{"type":"text","text":"See"},)"
           R"({"type":"image_url","image_url":{"url":"data:image/png;base64,AA"}}]},{"role":"assistant","reasoning":"Hm","tool_calls":[)"
           R"({"id":"a","type":"function","function":{"name":"mail","arguments":"{}"}}]},{"role":"tool","tool_call_id":"a","content":"ok"},)"
           R"({"role":"user","content":"Go"}],"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[)"
           R"({"type":"function","function":{"name":"weather"}},{"type":"function","function":{"name":"mail"}}]}},)"
           R"("reasoning_effort":"low","response_format":{"type":"text"})" +
           kChatTools + streamed + "}";
  }
  if (api == Api::responses) {
    return R"({"model":"m","instructions":"Hi","input":[{"type":"additional_tools","tools":[{"type":"namespace","name":"n","tools":[)"
           R"({"type":"custom","name":"patch","format":{"type":"grammar","syntax":"lark","definition":"x"}}]}]},)"
           R"({"role":"user","content":[{"type":"input_file","file_data":"data:application/pdf;base64,AA"}]},)"
           R"({"type":"reasoning","summary":[{"text":"Hm"}],"encrypted_content":"x"},{"type":"custom_tool_call","call_id":"a","namespace":"n",)"
           R"("name":"patch","input":"x"},{"type":"custom_tool_call_output","call_id":"a","output":"ok"}],"tool_choice":"auto",)"
           R"("text":{"format":{"type":"text"}})" +
           kResponsesTools + streamed + "}";
  }
  return R"({"model":"m","max_tokens":4000,"system":[{"type":"text","text":"Hi","cache_control":{"type":"ephemeral"}}],"messages":[)"
         R"({"role":"user","content":"Go"},{"role":"assistant","content":[{"type":"thinking","thinking":"Hm","signature":"x"},)"
         R"({"type":"tool_use","id":"a","name":"mail","input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"a",)"
         R"("content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA"}}]}]}],)"
         R"("thinking":{"type":"enabled","budget_tokens":2000},"tool_choice":{"type":"auto"},"tools":[{"name":"mail","input_schema":{}},)"
         R"({"name":"weather","strict":true,"input_schema":)" +
         kCitySchema + "}]" + (stream ? R"(,"stream":true})" : "}");
}

std::vector<std::string> replies_in(Api api) {
  const bench::Upstream upstream({.tokens = 4});
  Client client(upstream.base_url());
  std::vector<std::string> replies;
  for (const std::string model : {"answer", "reasoning", "parallel-calls", "refusal", "length",
                                  "undeclared-call", "invalid-arguments"}) {
    for (const bool stream : {false, true}) {
      const std::string request =
          R"({"model":"m","input":"Hi")" + kResponsesTools + (stream ? R"(,"stream":true})" : "}");
      const Translated sent = translate({Api::responses, request, api, Kind::openai, model}).value();
      replies.push_back(client.post(sent.path, sent.body).body);
    }
  }
  return replies;
}

class Mutator {
 public:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  /// Replaces a value or two, with another of the same text or with an odd one.
  std::string mutate_json(std::string text) {
    for (std::size_t edits = 1 + below(2); edits > 0; --edits) {
      json::Document document;
      const Buffer source(text);
      const auto root = document.parse(source.padded());
      if (!root || !document.escaped_keys().empty()) break;
      const auto pick = [&] { return root->node()[below(root->node()->span())].text(); };
      constexpr auto kOdd =
          std::to_array<std::string_view>({"null", "true", "0", "1", "-1", "1e99", R"("")", R"("x")", "[]",
                                           "{}", "[null]", "[{}]", R"("delete_database")", "[\n]"});
      const std::string_view old = pick();
      const std::size_t at = old.data() - source.view().data();
      changed_type_ |= old == R"("type")" || json::trim(source.view().substr(0, at)).ends_with(R"("type":)");
      text.replace(at, old.size(), below(2) == 0 ? pick() : kOdd.at(below(kOdd.size())));
    }
    return text;
  }

  /// Drops, repeats, swaps or changes some events.
  std::string mutate_reply(const std::string& reply) {
    changed_type_ = false;
    std::vector<std::string> events;
    for (SeenEvent& event : split_events(reply)) events.push_back(std::move(event.data));
    if (events.empty()) return mutate_json(reply);
    for (std::size_t edits = 1 + below(3); edits > 0 && !events.empty(); --edits) {
      const std::size_t at = below(events.size());
      switch (below(5)) {
        case 0: events.erase(events.begin() + static_cast<std::ptrdiff_t>(at)); break;
        case 1:
          events.insert(events.begin() + static_cast<std::ptrdiff_t>(below(events.size())),
                        std::string(events[at]));
          break;
        case 2: std::swap(events[at], events[below(events.size())]); break;
        default: events[at] = mutate_json(events[at]);
      }
    }
    return stream_of(events);
  }

  /// In the last reply. Between equal APIs an unknown type passes, whatever it looks like.
  [[nodiscard]] bool changed_type() const { return changed_type_; }

 private:
  bool changed_type_ = false;
  std::mt19937 random_{11};
};

TEST(Mutations, AnyReplyGivesAWellFormedAnswerThatKeepsTheContract) {
  Mutator mutator;
  for (const Api upstream : kUpstreamApis) {
    const std::vector<std::string> replies = replies_in(upstream);
    int delivered = 0;
    for (int round = 0; round < rounds(); ++round) {
      const Api client = kClientApis.at(mutator.below(kClientApis.size()));
      const std::string reply = mutator.mutate_reply(replies[mutator.below(replies.size())]);
      Relayed relayed =
          relay({client, request_in(client, mutator.below(2) == 0), upstream, Kind::vllm}, reply);
      // Items that overlap can all be cut at once.
      std::erase(relayed.seen.faults, "only the last item of an incomplete response is incomplete");
      if (client != upstream || !mutator.changed_type()) {
        ASSERT_THAT(relayed.seen.faults, IsEmpty()) << reply << "\nbecame\n" << relayed.bytes;
      }
      for (const SeenCall& call : relayed.seen.calls) {
        ASSERT_THAT(call.name, testing::AnyOf("weather", "mail")) << reply;
        if (call.name == "weather" && relayed.ending == Ending::tool_calls) {
          ASSERT_THAT(json_at(call.arguments, "city"), testing::StartsWith("\"")) << reply;
        }
      }
      delivered += relayed.ending ? 1 : 0;
    }
    EXPECT_GT(delivered, rounds() / 4) << name_of(upstream);
  }
}

TEST(Mutations, AnyRequestIsRefusedOrBecomesValidJson) {
  Mutator mutator;
  for (const Api client : kClientApis) {
    int accepted = 0;
    for (int round = 0; round < rounds(); ++round) {
      const std::string request = mutator.mutate_json(request_in(client, round % 2 == 0));
      const Api upstream = kUpstreamApis.at(mutator.below(kUpstreamApis.size()));
      const auto translated =
          translate({client, request, upstream, kKindProfiles.at(mutator.below(kKindProfiles.size())).kind});
      if (!translated) continue;
      ++accepted;
      const auto parsed = json::Document().parse_copy(translated->body);
      ASSERT_TRUE(parsed) << request << "\nbecame\n" << translated->body << '\n' << parsed.error().message;
    }
    EXPECT_GT(accepted, rounds() / 10) << name_of(client);
  }
}

}  // namespace
}  // namespace holdfast::test
