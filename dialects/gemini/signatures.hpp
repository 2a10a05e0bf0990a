#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/json/writer.hpp"
#include "dialects/dialect.hpp"

/// A `thoughtSignature` sits on one part of a model's turn and must go back on that part. A Chat client
/// returns a turn's state apart from its text and calls, so the sealed record says where the part was.
namespace holdfast::gemini {

/// How many texts and calls of its turn come before a part. Consecutive text parts are one text.
struct Position {
  std::uint32_t texts = 0;
  std::uint32_t calls = 0;
};

/// The reasoning state for a signed part.
std::string seal_signature(json::Value part, Position position, const Target& target);

/// The signatures that came back with one turn. Each is written at most once.
class TurnSignatures {
 public:
  /// `record` is what `seal_signature` sealed.
  void add(json::Value record);
  void clear();

  /// These write the member into the open part at `position`, if that part was signed.
  void sign_text(Position position, json::Writer& out);
  bool sign_call(Position position, json::String name, json::Writer& out);
  /// Writes the signed parts that no client API has a place for, up to `position`.
  void write_own_parts(Position position, json::Writer& out);

  [[nodiscard]] bool awaits_call() const { return !calls_.empty(); }
  [[nodiscard]] bool all_written() const { return unwritten_ == 0; }

 private:
  struct SignedCall {
    std::string name;
    std::string signature;
  };
  struct OwnPart {
    Position position;
    std::string json;
  };

  std::map<std::uint32_t, std::string> texts_;
  std::map<std::uint32_t, SignedCall> calls_;
  std::vector<OwnPart> own_parts_;
  std::size_t next_own_part_ = 0;
  std::size_t unwritten_ = 0;
};

}  // namespace holdfast::gemini
