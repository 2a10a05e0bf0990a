#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace holdfast::gemini {

/// What a model takes, as far as its name tells. An alias such as `gemini-flash-latest`, or a name that we
/// have not met, is taken for a current model.
class Model {
 public:
  explicit Model(std::string_view name);

  /// The name is the client's choice, and cannot leave its segment of the path.
  [[nodiscard]] std::string path(bool stream) const;

  /// Before Gemini 3 there were no call ids, no media inside results and no JSON answers beside tools, and
  /// a call needed no signature.
  [[nodiscard]] bool is_early() const { return version_ != 0 && version_ < 30; }
  [[nodiscard]] bool thinks() const { return version_ == 0 || version_ >= 25; }
  /// Otherwise a budget, which every thinking model takes.
  [[nodiscard]] bool takes_level() const { return version_ >= 30; }

  /// The nearest that the model accepts.
  [[nodiscard]] std::string_view level_for(std::string_view effort) const;
  [[nodiscard]] std::int64_t budget_for(std::int64_t tokens) const;

 private:
  [[nodiscard]] bool is_pro() const { return name_.contains("pro"); }

  std::string_view name_;
  int version_ = 0;  ///< 25 for Gemini 2.5; 0 if the name does not say
};

}  // namespace holdfast::gemini
