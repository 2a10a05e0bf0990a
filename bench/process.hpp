#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace holdfast::bench {

/// A new temporary folder, removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A child that does not outlive this object or this program. It inherits no environment, so no keys.
class Process {
 public:
  /// `home` is its HOME, and takes its output. With `cpu`, it runs on that one alone.
  Process(std::vector<std::string> command, const std::filesystem::path& home, std::optional<int> cpu);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Waits until `ready`. Throws with the child's output if it exits first, or 20 seconds pass.
  void await(const std::function<bool()>& ready) const;
  [[nodiscard]] std::string output() const;
  /// User and system time of all its threads.
  [[nodiscard]] std::chrono::nanoseconds cpu_time() const;

 private:
  std::string program_;
  std::filesystem::path log_;
  pid_t pid_ = -1;
};

/// The CPUs that the calling thread may use.
std::vector<int> usable_cpus();
/// Keeps the calling thread on `cpu`. False if that is refused.
bool pin_to(int cpu);
/// Raises the limit on open files as far as it goes, for children too.
void allow_many_sockets();

}  // namespace holdfast::bench
