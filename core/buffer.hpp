#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace holdfast {

/// Readable bytes that must follow any text given to the JSON parser.
inline constexpr std::size_t kPadding = 64;

/// Text that is followed by at least `kPadding` readable bytes, whatever they hold.
struct PaddedView {
  std::string_view text;
};

/// Growable bytes. Unlike std::string it can be read into without being zeroed, and it is always padded.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::string_view text) { append(text); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() = default;

  [[nodiscard]] char* data() { return bytes_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] char back() const { return bytes_[size_ - 1]; }
  [[nodiscard]] std::string_view view() const { return {bytes_.get(), size_}; }
  [[nodiscard]] PaddedView padded() const { return {view()}; }

  /// All the free room, which is at least `wanted` bytes. `commit` keeps what was written there.
  std::span<char> prepare(std::size_t wanted) {
    if (capacity_ - size_ < wanted) [[unlikely]] {
      grow(wanted);
    }
    return {bytes_.get() + size_, capacity_ - size_};
  }
  void commit(std::size_t written) { size_ += written; }

  /// Appends characters and texts, with one check for room. No piece may view this buffer.
  template <class... Pieces>
  [[gnu::always_inline]] void append(const Pieces&... pieces) {
    const std::size_t total = (piece_of(pieces).size() + ...);
    char* cursor = prepare(total).data();
    ((cursor = copy(cursor, piece_of(pieces))), ...);
    size_ += total;
  }

  void assign(std::string_view text) {
    clear();
    append(text);
  }
  void clear() { size_ = 0; }
  void truncate(std::size_t size) { size_ = size; }
  void drop_front(std::size_t count);

  void swap(Buffer& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

 private:
  static std::string_view piece_of(const char& character) { return {&character, 1}; }
  static std::string_view piece_of(std::string_view text) { return text; }
  static char* copy(char* target, std::string_view text) {
    if (!text.empty()) std::memcpy(target, text.data(), text.size());
    return target + text.size();
  }
  void grow(std::size_t wanted);

  std::unique_ptr<char[]> bytes_;  // NOLINT(*-avoid-c-arrays): the one owner that does not initialise
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace holdfast
