#include "tests/proxy/rig.hpp"

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

const std::string kProviders = R"(
providers:
  openai:
    base_url: ${A}
    api_key: operators-secret
    models: {text-embedding-3-small: {context_window: 8, price: {input: 1000, output: 0}}}
  b: {kind: generic, base_url: "${B}", models: {prod: {vectors_of: e}}}
  anthropic: {base_url: "${C}"}
)";

Wire vectors(std::size_t count, std::string_view more = R"(,"usage":{"prompt_tokens":7,"total_tokens":7})",
             std::string_view vector = "[0.10,-2e-9]") {
  std::string data;
  for (std::size_t index = 0; index < count; ++index)
    data += fmt::format(R"({}{{"index":{},"embedding":{}}})", index == 0 ? "" : ",", index, vector);
  return Wire::json(fmt::format("{{\"object\":\"list\",\"data\":[{}]{}\n}}\n", data, more));
}

class Embeddings : public testing::Test {
 protected:
  Response embed(std::string_view model, std::string_view input = R"("hello")") {
    return rig.proxy.client().post("/embeddings",
                                   fmt::format(R"({{"model":"{}","input":{}}})", model, input));
  }

  Rig rig{kProviders};
};

TEST_F(Embeddings, PassThroughWithAReceipt) {
  rig.a.enqueue(vectors(2));
  const Response response =
      embed("text-embedding-3-small", R"(["hello world","hi"],"dimensions":2,"holdfast":{})");
  EXPECT_EQ(at(response.body, {"data", "1", "embedding"}), "[0.10,-2e-9]");
  EXPECT_EQ(at(response.body, {"holdfast", "input_tokens"}), R"({"counted":3,"exact":true,"reported":7})");
  EXPECT_EQ(at(response.body, {"holdfast", "cost_usd"}), "0.007");
  EXPECT_EQ(response.field("x-model-used"), "openai/text-embedding-3-small");
  const bench::Received sent = rig.a.requests().at(0);
  EXPECT_EQ(sent.target, "/v1/embeddings");
  EXPECT_EQ(sent.field("authorization"), "Bearer operators-secret");
  EXPECT_EQ(sent.body, R"({"model":"text-embedding-3-small","input":["hello world","hi"],"dimensions":2})");
  EXPECT_EQ(rig.proxy.metric("holdfast_requests_total", {R"(api="embeddings")"}), 1);
  EXPECT_EQ(rig.proxy.metric("gen_ai_client_token_usage_sum"), 7);
}

TEST_F(Embeddings, TakeTokensAndBase64AndGetUsageIfNoneWasGiven) {
  for (const auto& [input, count] : {std::pair("[1,2,3]", 1), {"[[1],[2,3]]", 2}}) {
    for (const char* more : {"", R"(,"usage":null,"holdfast":{"link":"other"})"}) {
      rig.b.enqueue(vectors(count, more, R"("AAAA")"));
      const Response response = embed("b/e", input);
      EXPECT_EQ(at(response.body, {"usage"}), R"({"prompt_tokens":3,"total_tokens":3})") << response.body;
      EXPECT_EQ(at(response.body, {"holdfast", "link"}), "b/e");
    }
  }
}

TEST_F(Embeddings, RefuseBadInputWithoutACall) {
  for (const char* input : {"null", "7", "[]", "[[]]", R"([1,"a"])", R"(["a",null])", "{}"})
    EXPECT_EQ(at(embed("b/e", input).body, {"error", "param"}), "input") << input;
  EXPECT_EQ(at(embed("anthropic/e").body, {"error", "code"}), "unsupported_parameter");
  EXPECT_EQ(rig.b.connections() + rig.c.connections(), 0);
}

TEST_F(Embeddings, TheWindowIsForEachInput) {
  EXPECT_EQ(at(embed("text-embedding-3-small", R"(["a","a b c d e f g h i"])").body, {"error", "code"}),
            "context_length_exceeded");
  rig.a.enqueue(vectors(2));
  EXPECT_EQ(embed("text-embedding-3-small", R"(["a b c d e f","a b c d e f"])").status, 200);
}

TEST_F(Embeddings, AnAnswerWithoutEveryVectorIsAnError) {
  for (const Wire& wire : {vectors(1), vectors(3), vectors(2, "", "null"), Wire::json("<html>"),
                           Wire::json(""), Wire::json("[]"), error_wire(200, "operators-secret")}) {
    rig.a.enqueue(wire);
    const Response response = embed("openai/e", R"(["a","b"])");
    EXPECT_EQ(response.status, 502) << wire.chunks[0].bytes;
    EXPECT_THAT(response.body, testing::Not(HasSubstr("secret")));
  }
}

TEST_F(Embeddings, FallBackOnlyToTheSameModel) {
  rig.a.enqueue(error_wire(429, "Wait."));
  rig.b.enqueue(error_wire(500, "Broke."));
  rig.b.enqueue(vectors(1));
  EXPECT_EQ(
      at(embed("openai/e", R"("a","models":["b/other","b/maker/e","b/prod"])").body, {"holdfast", "link"}),
      "b/prod");
  ASSERT_EQ(rig.b.requests().size(), 2);
  EXPECT_EQ(at(rig.b.requests()[0].body, {"model"}), "maker/e");

  rig.a.enqueue(error_wire(429, "Wait.", "", "retry-after: 5\r\n"));
  const Response response = embed("openai/e", R"("a","models":["b/other"])");
  EXPECT_EQ(response.status, 429) << "not even while the first is cooling down";
  EXPECT_EQ(response.field("retry-after"), "5");
}

TEST_F(Embeddings, LargeBodiesPassBothWays) {
  std::string input = R"(["first")";
  std::string vector = "[0";
  for (int index = 1; index < 1000; ++index) {
    input += fmt::format(R"(,"{:x<400}")", index);
    vector += ",0.0123456";
  }
  rig.b.enqueue(vectors(1000, "", vector + ']'));
  const Response response = embed("b/e", input + ']');
  EXPECT_EQ(at(response.body, {"data", "999", "embedding"}), vector + ']');
}

TEST(EmbeddingsInFlight, EndAtTheTimeLimitOrWhenTheClientLeaves) {
  Wire late = vectors(1);
  late.chunks[0].delay = 20s;
  for (const bool leaves : {false, true}) {
    Rig rig(kProviders + (leaves ? "" : "fallback: {timeout: 100ms}"));
    rig.b.enqueue(late);
    Client client(rig.proxy.base_url(), {.first_byte = leaves ? 300ms : 10s});
    EXPECT_EQ(client.post("/embeddings", R"({"model":"b/e","input":"a"})").status, leaves ? 0 : 504);
    EXPECT_TRUE(rig.b.await_hang_ups());
  }
}

}  // namespace
}  // namespace holdfast::test
