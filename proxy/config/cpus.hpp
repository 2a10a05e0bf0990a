#pragma once

#include <filesystem>
#include <optional>

namespace holdfast::config {

/// The tightest quota on this process's control group and those above it, v1 or v2, in CPUs rounded up.
/// `root` is where `proc` and `sys` are.
std::optional<unsigned> cgroup_cpu_limit(const std::filesystem::path& root = "/");

/// The CPUs that both the affinity mask and the control group allow; at least 1.
unsigned available_cpus();

}  // namespace holdfast::config
