#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

namespace holdfast::metrics {

/// A list that one thread at a time appends to while any other reads it, with no lock. Elements never move.
template <class T>
class AppendList {
 public:
  AppendList() = default;
  AppendList(const AppendList&) = delete;
  AppendList& operator=(const AppendList&) = delete;
  ~AppendList() {
    for (Node* node = first_.load(); node != nullptr;) node = std::unique_ptr<Node>(node)->next.load();
  }

  template <class... Arguments>
  T& append(Arguments&&... arguments) {
    auto* node = new Node{T(std::forward<Arguments>(arguments)...)};
    end_->store(node, std::memory_order_release);
    end_ = &node->next;
    ++size_;
    return node->value;
  }

  /// For the appending thread only.
  [[nodiscard]] std::size_t size() const { return size_; }

  template <class Predicate>
  T* find(Predicate matches) const {
    for (Node* node = first_.load(std::memory_order_acquire); node != nullptr;
         node = node->next.load(std::memory_order_acquire)) {
      if (matches(node->value)) return &node->value;
    }
    return nullptr;
  }

  template <class Visitor>
  void for_each(Visitor visit) const {
    find([&](const T& value) {
      visit(value);
      return false;
    });
  }

 private:
  struct Node {
    T value;
    std::atomic<Node*> next = nullptr;
  };

  std::atomic<Node*> first_ = nullptr;
  std::atomic<Node*>* end_ = &first_;
  std::size_t size_ = 0;
};

}  // namespace holdfast::metrics
