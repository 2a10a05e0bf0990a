#pragma once

#include <cstddef>
#include <string>

#include "bench/client/api.hpp"
#include "bench/random.hpp"

namespace holdfast::bench {

/// Request bodies that are alike but for a last user turn of new text, so that no cache can answer for it.
class FreshBodies {
 public:
  FreshBodies(const ClientApi& api, Question question, std::size_t new_tokens, std::size_t seed = 1);

  Buffer next();

 private:
  std::string before_;
  std::string after_;
  std::size_t new_tokens_;
  Random random_;
};

}  // namespace holdfast::bench
