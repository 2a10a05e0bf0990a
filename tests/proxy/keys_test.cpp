#include "tests/proxy/rig.hpp"

namespace holdfast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr std::array kKeyHeaders{"Authorization: Bearer ", "authorization: bearer  ",
                                 "x-api-key: ", "Api-Key: ", "x-goog-api-key: "};

// The digest is of "abc".
const std::string kKeys = kThreeProviders + R"(
default_provider: b
keys:
  - {name: everything, key: hf-everything}
  - {name: hashed, key_sha256: BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD}
  - {name: route, key: hf-route, models: [both]}
  - {name: link, key: hf-link, models: [m, "c/small-*"]}
)";

std::string bearer(std::string_view key) {
  return fmt::format("Authorization: Bearer {}\r\n", key);
}

std::string all_of(const bench::Received& request) {
  std::string text = request.target + '\n' + request.body;
  for (const auto& [name, value] : request.fields) text += fmt::format("\n{}: {}", name, value);
  return text;
}

std::vector<std::string> listed_models(Rig& rig, std::string_view fields) {
  json::Document document;
  std::vector<std::string> ids;
  const json::Value list = document.parse_copy(rig.proxy.client().get("/models", fields).body).value();
  for (const json::Value model : list["data"].elements()) ids.push_back(text_of(model["id"]));
  return ids;
}

TEST(Keys, AreTakenFromAnyHeaderAndNeverGoUpstream) {
  Rig rig(kKeys);
  for (const char* header : kKeyHeaders) {
    EXPECT_EQ(rig.chat("a/m", "", fmt::format("{}hf-everything\r\n", header)).status, 200) << header;
    EXPECT_THAT(all_of(rig.a.requests().back()), Not(HasSubstr("hf-")));
  }
  EXPECT_EQ(rig.chat("a/m", "", bearer("abc")).status, 200);
  EXPECT_EQ(rig.chat("a/m", "", bearer("placeholder") + "x-api-key: abc\r\n").status, 200);
}

TEST(Keys, EveryEndpointRefusesAMissingOrWrongKeyInTheClientsApi) {
  Rig rig(kKeys);
  for (const std::string& fields :
       {std::string(), bearer(""), bearer("hf-everythin"), bearer("hf-everything2"),
        std::string("Authorization: hf-everything\r\n"),
        bearer("BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD")}) {
    for (const std::string path :
         {"/chat/completions", "/responses", "/messages", "/messages/count_tokens", "/embeddings"}) {
      const Response response = rig.proxy.client().post(path, request_for(Api::chat, "a/m"), fields);
      EXPECT_EQ(response.status, 401) << path << fields;
      EXPECT_EQ(response.field("www-authenticate"), "Bearer");
      EXPECT_EQ(at(response.body, {"error", "type"}),
                path.starts_with("/messages") ? "authentication_error" : "invalid_request_error");
      EXPECT_THAT(response.body, Not(HasSubstr("hf-")));
    }
    EXPECT_EQ(rig.proxy.client().get("/models", fields).status, 401);
  }
  EXPECT_EQ(rig.a.connections(), 0);
}

TEST(Keys, AllowedModelsHoldUnderEveryName) {
  Rig rig(kKeys);
  const auto status = [&](std::string_view key, std::string_view model, std::string_view more = {}) {
    return rig.chat(model, more, bearer(key)).status;
  };
  for (const char* allowed : {"m", "b/m", R"(b\/m)", "c/small-1"})
    EXPECT_EQ(status("hf-link", allowed), 200) << allowed;
  for (const char* other : {"a/m", "b/m2", "b/b/m", "c/small", "M"})
    EXPECT_EQ(status("hf-link", other), 403) << other;
  EXPECT_EQ(status("hf-link", "m", R"(,"models":["a/m"])"), 403);
  EXPECT_EQ(status("hf-route", "a/m"), 403);
  EXPECT_EQ(status("hf-route", "both", R"(,"models":["c/m"])"), 403);
  EXPECT_EQ(
      rig.proxy.client().post("/embeddings", R"({"model":"a/m","input":"x"})", bearer("hf-link")).status,
      403);
  const Response refusal =
      rig.proxy.post(Api::messages, request_for(Api::messages, "a/m"), "x-api-key: hf-link\r\n");
  EXPECT_EQ(at(refusal.body, {"error", "type"}), "permission_error");

  rig.b.enqueue("html");
  EXPECT_THAT(rig.attempts("both", "", bearer("hf-link")), ElementsAre("b/m upstream_error"));
  EXPECT_EQ(rig.a.connections(), 0);
  rig.a.enqueue("html");
  EXPECT_THAT(rig.attempts("both", "", bearer("hf-route")), ElementsAre("a/m upstream_error", "b/m ok"));
}

TEST(Keys, FilterTheModelList) {
  Rig rig(kKeys);
  EXPECT_THAT(listed_models(rig, bearer("abc")), ElementsAre("both", "a/m", "b/m"));
  EXPECT_THAT(listed_models(rig, bearer("hf-route")), ElementsAre("both"));
  EXPECT_THAT(listed_models(rig, "x-api-key: hf-link\r\nanthropic-version: 2023-06-01\r\n"),
              ElementsAre("both", "b/m"));
}

struct Upstream {
  std::string api;
  std::string header;
  std::string prefix;
};

const std::array kUpstreams{Upstream{"chat", "authorization", "Bearer "},
                            Upstream{"responses", "authorization", "Bearer "},
                            Upstream{"messages", "x-api-key", ""}, Upstream{"gemini", "x-goog-api-key", ""}};

std::string provider_on(const Upstream& upstream, std::string_view settings) {
  return fmt::format("providers:\n  a: {{kind: generic, api: {}, base_url: \"${{A}}\", {}}}\n", upstream.api,
                     settings);
}

TEST(ProviderKeys, GoInTheApisOwnHeaderAndInNoError) {
  for (const Upstream& upstream : kUpstreams) {
    Rig rig(provider_on(upstream, "api_key: operators-secret"));
    rig.a.enqueue(error_wire(401, "operators-secret is not operators-secret", "operators-secret"));
    const Response response = rig.chat(
        "m", "", "x-api-key: clients-secret\r\n" + bearer("clients-secret") + "Cookie: clients-secret\r\n");
    EXPECT_EQ(at(response.body, {"error", "message"}), "[redacted] is not [redacted]");
    EXPECT_THAT(response.body + rig.proxy.metrics(), Not(HasSubstr("secret")));
    const bench::Received sent = rig.a.requests().at(0);
    EXPECT_EQ(sent.field(upstream.header), upstream.prefix + "operators-secret");
    EXPECT_THAT(sent.target, Not(HasSubstr("secret")));
    EXPECT_THAT(all_of(sent), Not(HasSubstr("clients-secret")));
  }
}

TEST(ProviderKeys, AProviderWithoutAKeyDoesNotGetTheClients) {
  Rig rig(kThreeProviders);
  for (const char* header : kKeyHeaders) {
    EXPECT_EQ(rig.chat("a/m", "", fmt::format("{}clients-secret\r\n", header)).status, 200);
    EXPECT_THAT(all_of(rig.a.requests().back()), Not(HasSubstr("secret")));
  }
}

TEST(ForwardedKeys, MoveToTheUpstreamsHeaderAndAreRedacted) {
  for (const Upstream& upstream : kUpstreams) {
    Rig rig(provider_on(upstream, "forward_client_key: true"));
    for (const char* header : kKeyHeaders) {
      rig.a.enqueue(error_wire(401, "Bad key clients-secret."));
      EXPECT_EQ(at(rig.chat("m", "", fmt::format("{}clients-secret\r\n", header)).body, {"error", "message"}),
                "Bad key [redacted].");
      bench::Received sent = rig.a.requests().back();
      EXPECT_EQ(sent.field(upstream.header), upstream.prefix + "clients-secret");
      sent.fields.erase(upstream.header);
      EXPECT_THAT(all_of(sent), Not(HasSubstr("secret")));
    }
  }
}

TEST(ForwardedKeys, AreNeverOneOfOurs) {
  Rig rig(provider_on(kUpstreams[0], "forward_client_key: true") +
          "keys: [{name: x, key: hf-one}, {name: y, key: hf-two}]");
  rig.chat("m", "", bearer("hf-one") + "api-key: hf-two\r\n");
  EXPECT_THAT(all_of(rig.a.requests().at(0)), Not(HasSubstr("hf-")));
  rig.chat("m", "", bearer("hf-one") + "x-api-key: theirs\r\n");
  EXPECT_EQ(rig.a.requests().at(1).field("authorization"), "Bearer theirs");
}

TEST(ForwardedKeys, GoToNoOtherProviderEvenWhenTheFirstIsCoolingDown) {
  Rig rig(R"(
providers:
  a: {kind: vllm, base_url: "${A}", forward_client_key: true}
  b: {kind: vllm, base_url: "${B}", forward_client_key: true}
  c: {kind: vllm, base_url: "${C}"}
routes: {all: {links: [a/m, b/m, c/m]}})");
  rig.a.enqueue(error_wire(429, "Wait."));
  EXPECT_THAT(rig.attempts("all", "", bearer("secret")),
              ElementsAre("a/m rate_limited", "b/m skipped unsupported_parameter", "c/m ok"));
  EXPECT_THAT(rig.attempts("all", "", bearer("secret")),
              ElementsAre("b/m skipped unsupported_parameter", "c/m ok"));
  EXPECT_THAT(rig.b.requests(), IsEmpty());
  EXPECT_THAT(all_of(rig.c.requests().at(0)), Not(HasSubstr("secret")));
}

TEST(StaticFields, SuitAzureOpenAi) {
  Rig rig(R"(
providers:
  azure:
    kind: openai
    api: chat
    base_url: ${A}/openai/deployments/prod
    headers: {api-key: azure-secret, User-Agent: mine}
    query: {api-version: 2024-10-21, sig: "a&b=c secret/1"})");
  EXPECT_EQ(rig.proxy.post(Api::responses, request_for(Api::responses, "gpt-4o"), bearer("clients")).status,
            200);
  const bench::Received sent = rig.a.requests().at(0);
  EXPECT_EQ(sent.target,
            "/v1/openai/deployments/prod/chat/completions?api-version=2024-10-21&sig=a%26b%3Dc%20secret%2F1");
  EXPECT_EQ(sent.field("api-key"), "azure-secret");
  EXPECT_EQ(sent.field("user-agent"), "mine");
  EXPECT_FALSE(sent.fields.contains("authorization"));

  rig.a.enqueue(error_wire(401, "azure-secret secret/1 2024-10-21"));
  EXPECT_EQ(at(rig.chat("gpt-4o").body, {"error", "message"}), "[redacted] [redacted] 2024-10-21");
}

TEST(StaticFields, AreRedactedInEverySpelling) {
  Rig rig(R"(providers: {a: {kind: vllm, base_url: "${A}", query: {key: "secret+a/b=="}}})");
  rig.chat("m");
  rig.a.enqueue(Wire::json(
      R"({"error":{"detail":"secret+a\/b==","message":")" + rig.a.requests().at(0).target + "\"}}", 400));
  EXPECT_THAT(rig.chat("m").body, testing::AllOf(HasSubstr("key=[redacted]"), Not(HasSubstr("secret"))));
}

TEST(StaticFields, AQueryJoinsThatOfThePath) {
  Rig rig(R"(providers: {gemini: {base_url: "${A}?tenant=1", query: {zone: eu}}})");
  EXPECT_EQ(rig.proxy.post(Api::chat, request_for(Api::chat, "m", true)).status, 200);
  EXPECT_EQ(rig.a.requests().at(0).target, "/v1/models/m:streamGenerateContent?alt=sse&tenant=1&zone=eu");
}

TEST(AnthropicFields, PassUnchangedBetweenEqualApisOnly) {
  Rig rig(R"(
providers:
  anthropic: {base_url: "${A}"}
  b: {kind: anthropic, base_url: "${B}", headers: {anthropic-beta: ours, anthropic-version: "2030-01-01"}}
  c: {kind: vllm, base_url: "${C}"})");
  const std::string fields =
      "anthropic-version: 2024-02-02\r\nanthropic-beta: one, two\r\nAnthropic-Beta: three\r\n";
  for (const char* model : {"claude-x", "b/m", "c/m"}) {
    EXPECT_EQ(
        rig.proxy.client().post("/messages?beta=true", request_for(Api::messages, model), fields).status,
        200);
    EXPECT_EQ(rig.chat(model, "", fields).status, 200);
  }
  const auto sent = [](const bench::Upstream& upstream, std::size_t index) {
    const bench::Received request = upstream.requests().at(index);
    return request.field("anthropic-version") + '|' + request.field("anthropic-beta");
  };
  EXPECT_EQ(sent(rig.a, 0), "2024-02-02|one, two,three");
  EXPECT_EQ(sent(rig.a, 1), "2023-06-01|");
  EXPECT_EQ(sent(rig.b, 0), "2024-02-02|one, two,three,ours");
  EXPECT_EQ(sent(rig.b, 1), "2030-01-01|ours");
  EXPECT_EQ(sent(rig.c, 0), "|");
}

}  // namespace
}  // namespace holdfast::test
