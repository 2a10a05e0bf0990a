#include "proxy/config/cpus.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>

#include <re2/re2.h>
#include <sched.h>

namespace holdfast::config {
namespace {

/// A group without a quota says `max` in v2 and -1 in v1.
std::optional<unsigned> quota_of(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<unsigned>(std::ceil(quota / period));
}

}  // namespace

std::optional<unsigned> cgroup_cpu_limit(const std::filesystem::path& root) {
  std::optional<unsigned> limit;
  const auto consider = [&](const std::filesystem::path& group) {
    if (const auto quota = quota_of(group)) limit = std::min(*quota, limit.value_or(*quota));
  };
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line, controllers, path; std::getline(memberships, line);) {
    if (!RE2::FullMatch(line, R"(\d+:(|(?:\w+,)*cpu(?:,\w+)*):/(.*))", &controllers, &path)) continue;
    // A container may see its own group at the mount point, whatever the path says.
    std::filesystem::path group = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    consider(group);
    for (const auto& step : std::filesystem::path(path)) consider(group /= step);
  }
  return limit;
}

unsigned available_cpus() {
  cpu_set_t mask{};
  const unsigned allowed = sched_getaffinity(0, sizeof mask, &mask) == 0
                               ? static_cast<unsigned>(CPU_COUNT(&mask))
                               : std::thread::hardware_concurrency();
  return std::max(1U, std::min(allowed, cgroup_cpu_limit().value_or(allowed)));
}

}  // namespace holdfast::config
