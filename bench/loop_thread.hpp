#pragma once

#include <thread>

#include "proxy/http/loop.hpp"

namespace holdfast::bench {

/// Runs a loop for as long as it lives. Declare it after everything that uses the loop.
class LoopThread {
 public:
  explicit LoopThread(http::Loop& loop) : loop_(loop), thread_([&loop] { loop.run(); }) {}
  ~LoopThread() { loop_.stop(); }
  LoopThread(const LoopThread&) = delete;
  LoopThread& operator=(const LoopThread&) = delete;

 private:
  http::Loop& loop_;
  std::jthread thread_;
};

}  // namespace holdfast::bench
