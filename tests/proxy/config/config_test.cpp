#include <gmock/gmock.h>

#include "proxy/config/cpus.hpp"
#include "proxy/config/load.hpp"
#include "tests/support/temp_folder.hpp"

namespace holdfast {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

TEST(Address, TakesTheUsualSpellings) {
  for (const auto& [text, expected] : Cases{{"localhost:0", "127.0.0.1:0"},
                                            {"8080", "127.0.0.1:8080"},
                                            {"127.1.2.3:65535", "127.1.2.3:65535"},
                                            {"[0:0:0:0:0:0:0:1]:1", "[::1]:1"}}) {
    EXPECT_EQ(parse_listen_address(text, false).value().str(), expected);
  }
  for (const char* text : {"", "localhost", ":80", "::1:80", "127.0.0.1:65536", "127.0.0.1:-1",
                           "127.example.com:1", "[127.0.0.1]:1", "http://127.0.0.1:1"}) {
    EXPECT_FALSE(Address::parse(text)) << text;
  }
}

TEST(Address, LeavesLoopbackOnlyWhenTold) {
  for (const char* text : {"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[::ffff:0.0.0.0]:1", "[127::1]:1"}) {
    EXPECT_FALSE(parse_listen_address(text, false)) << text;
    EXPECT_TRUE(parse_listen_address(text, true)) << text;
  }
}

TEST(ConfigFromEnvironment, HasAProviderForEachVariableThatIsSet) {
  const Config config =
      config_from_environment({{"OPENAI_API_KEY", "a\r"}, {"OPENROUTER_API_KEY", "b"}, {"OLLAMA_HOST", ""}})
          .value();
  ASSERT_EQ(config.providers.size(), 2);
  EXPECT_EQ(config.providers[0].name, "openai");
  EXPECT_EQ(config.providers[0].api_key, "a");
  EXPECT_EQ(config.providers[1].origin.host, "openrouter.ai");
  EXPECT_EQ(config.providers[1].api_key, "b");
}

TEST(ConfigFromEnvironment, NamesWhatIsWrongOrMissing) {
  EXPECT_THAT(config_from_environment({}).error().message(), HasSubstr("Set one of OPENAI_API_KEY"));
  EXPECT_EQ(config_from_environment({{"OPENAI_API_KEY", "a\r\nb: c"}}).error().key, "OPENAI_API_KEY");
  for (const char* host : {":66000", "host:port", "ftp://host", "a b"}) {
    EXPECT_EQ(config_from_environment({{"OLLAMA_HOST", host}}).error().key, "OLLAMA_HOST");
  }
}

TEST(ConfigFromEnvironment, ReadsOllamaHostAsOllamaDoes) {
  for (const auto& [value, expected] : Cases{{"gpu.example", "gpu.example 11434 /v1"},
                                             {" \"gpu.example:81\" ", "gpu.example 81 /v1"},
                                             {":81", "127.0.0.1 81 /v1"},
                                             {"0.0.0.0", "127.0.0.1 11434 /v1"},
                                             {"[::]:81", "::1 81 /v1"},
                                             {"2001:db8::1", "2001:db8::1 11434 /v1"},
                                             {"http://gpu.example/", "gpu.example 80 /v1"},
                                             {"http://localhost:81/v1/", "localhost 81 /v1"},
                                             {"https://gpu.example/llm/", "gpu.example 443 /llm/v1"}}) {
    const http::Origin origin =
        config_from_environment({{"OLLAMA_HOST", value}}).value().providers.at(0).origin;
    EXPECT_EQ(origin.host + " " + std::to_string(origin.port) + " " + origin.path, expected);
  }
}

TEST(UpstreamApi, IsTheOperatorsElseTheClientsWhereTheKindServesItWell) {
  EXPECT_EQ(upstream_api({.kind = Kind::openai}, Api::responses), Api::responses);
  EXPECT_EQ(upstream_api({.kind = Kind::openai}, Api::chat), Api::chat);
  EXPECT_EQ(upstream_api({.kind = Kind::ollama}, Api::responses), Api::chat);
  EXPECT_EQ(upstream_api({.kind = Kind::ollama, .api = Api::responses}, Api::chat), Api::responses);
}

TEST(FactsOf, ReplacesOnlyWhatTheOperatorGave) {
  const ProviderConfig provider{.kind = Kind::openai,
                                .models = {{"gpt-5", {.context_window = 2'000'000}},
                                           {"own", {.tokenizer = tokens::Encoding::cl100k_base}}}};
  const ModelFacts facts = facts_of(provider, "gpt-5");
  EXPECT_EQ(facts.context_window, 2'000'000);
  EXPECT_EQ(facts.max_input_tokens, std::nullopt);
  EXPECT_EQ(facts.price, model_facts(Kind::openai, "gpt-5").price.value());
  EXPECT_EQ(facts_of(provider, "own").counting, (tokens::Rules{tokens::Encoding::cl100k_base, true}));
  EXPECT_FALSE(facts_of(provider, "unknown").counting.exact);
}

TEST(WarningsAbout, HiddenPrefixesMissingKeysAndAnOpenAdminAddress) {
  Config config = config_from_environment({{"OPENROUTER_API_KEY", "b"}, {"OLLAMA_HOST", ":1"}}).value();
  EXPECT_THAT(warnings_about(config), ElementsAre());
  config = config_from_environment({{"OPENAI_API_KEY", "a"}, {"OPENROUTER_API_KEY", "b"}}).value();
  config.providers[0].api_key.clear();
  config.admin->host = "0.0.0.0";
  EXPECT_THAT(warnings_about(config),
              ElementsAre(HasSubstr("has no api_key"), HasSubstr("openrouter/openai/MODEL"),
                          HasSubstr("admin address")));
}

TEST(CgroupCpuLimit, IsTheTightestQuotaAboveTheProcess) {
  const test::TempFolder root;
  EXPECT_EQ(config::cgroup_cpu_limit(root.path()), std::nullopt);
  root.write("proc/self/cgroup", "0::/pods/one\n");
  root.write("sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
  EXPECT_EQ(config::cgroup_cpu_limit(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  EXPECT_EQ(config::cgroup_cpu_limit(root.path()), 3);
}

TEST(CgroupCpuLimit, ReadsVersionOne) {
  const test::TempFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(config::cgroup_cpu_limit(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(config::cgroup_cpu_limit(root.path()), 1);
}

}  // namespace
}  // namespace holdfast
