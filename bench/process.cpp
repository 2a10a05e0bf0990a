#include "bench/process.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace holdfast::bench {
namespace {

using namespace std::chrono_literals;

[[noreturn]] void throw_errno(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

}  // namespace

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "holdfast-bench-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw_errno("cannot make " + name);
  path_ = std::filesystem::absolute(name);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Process::Process(std::vector<std::string> command, const std::filesystem::path& home, std::optional<int> cpu)
    : program_(command.front()), log_(home / "output.log") {
  if (::access(program_.c_str(), X_OK) != 0) throw_errno("cannot run " + program_);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  std::string home_variable = "HOME=" + home.string();
  const std::array<char*, 2> environment{home_variable.data()};

  pid_ = ::fork();
  if (pid_ < 0) throw_errno("cannot start " + program_);
  if (pid_ > 0) return;
  const int log = ::open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && (!cpu || pin_to(*cpu)) && ::dup2(log, STDOUT_FILENO) >= 0 &&
      ::dup2(log, STDERR_FILENO) >= 0) {
    ::closefrom(STDERR_FILENO + 1);
    ::execve(arguments.front(), arguments.data(), environment.data());
  }
  ::_exit(EXIT_FAILURE);
}

Process::~Process() {
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Process::await(const std::function<bool()>& ready) const {
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  while (!ready()) {
    // WNOWAIT leaves the child to the destructor, so that its id cannot pass to another process.
    siginfo_t exit{};
    ::waitid(P_PID, pid_, &exit, WEXITED | WNOHANG | WNOWAIT);
    if (exit.si_pid != 0 || std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(fmt::format("{} did not start:\n{}", program_, output()));
    }
    std::this_thread::sleep_for(5ms);
  }
}

std::string Process::output() const {
  std::ostringstream text;
  text << std::ifstream(log_).rdbuf();
  return text.str();
}

std::chrono::nanoseconds Process::cpu_time() const {
  clockid_t clock = 0;
  timespec time{};
  if (::clock_getcpuclockid(pid_, &clock) != 0 || ::clock_gettime(clock, &time) != 0) {
    throw std::runtime_error(fmt::format("cannot read the CPU time of {}:\n{}", program_, output()));
  }
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::vector<int> usable_cpus() {
  cpu_set_t set{};
  if (::sched_getaffinity(0, sizeof set, &set) != 0) throw_errno("cannot list the CPUs");
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

bool pin_to(int cpu) {
  cpu_set_t set{};
  CPU_SET(cpu, &set);
  return ::sched_setaffinity(0, sizeof set, &set) == 0;
}

void allow_many_sockets() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace holdfast::bench
