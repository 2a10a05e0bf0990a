#include "core/buffer.hpp"

#include <algorithm>

namespace holdfast {

void Buffer::drop_front(std::size_t count) {
  size_ -= count;
  if (size_ != 0 && count != 0) std::memmove(bytes_.get(), bytes_.get() + count, size_);
}

void Buffer::grow(std::size_t wanted) {
  constexpr std::size_t kSmallest = 256 - kPadding;
  const std::size_t capacity = std::max({size_ + wanted, capacity_ * 2, kSmallest});
  auto bytes = std::make_unique_for_overwrite<char[]>(capacity + kPadding);  // NOLINT(*-avoid-c-arrays)
  copy(bytes.get(), view());
  bytes_ = std::move(bytes);
  capacity_ = capacity;
}

}  // namespace holdfast
