#include "core/json/stencil.hpp"

#include <algorithm>

#include "core/json/lexical.hpp"

namespace holdfast::json {
namespace {

/// The length of the string or number that `text` starts with, or 0.
std::size_t scalar_length(std::string_view text, bool is_string) {
  if (!is_string) return number_length(text);
  const std::optional<std::size_t> inside =
      text.starts_with('"') ? string_length(text.substr(1)) : std::nullopt;
  return inside ? *inside + 2 : 0;
}

}  // namespace

Stencil::Place Stencil::place_in(Value root, std::string_view bytes) {
  const auto begin = static_cast<std::uint32_t>(bytes.data() - root.raw().data());
  return {begin, begin + static_cast<std::uint32_t>(bytes.size())};
}

void Stencil::learn(Value root, Value subject, std::span<const Member> free) {
  constexpr std::size_t kLargestModel = 2048;
  armed_ = root.raw().size() <= kLargestModel;
  if (!armed_) return;
  hole_count_ = 0;
  holes_[hole_count_++] = {.place = place_in(root, subject.raw()), .is_string = true, .is_subject = true};
  for (const Member& member : free) {
    if (model_.empty() || hole_count_ == kMaxHoles) break;
    if (!member.value.is_string() && !member.value.is_number()) continue;
    // With the byte after it, or 1 would be found in 10.
    if (model_.view().contains(std::string_view(member.raw().data(), member.raw().size() + 1))) continue;
    holes_[hole_count_++] = {.place = place_in(root, member.value.raw()),
                             .is_string = member.value.is_string()};
  }
  std::ranges::sort(std::span(holes_).first(hole_count_), {},
                    [](const Hole& hole) { return hole.place.begin; });
  model_.assign(root.raw());
}

bool Stencil::match(std::string_view text) {
  if (!armed_) return false;
  const std::string_view model = model_.view();
  std::string_view rest = text;
  std::size_t compared = 0;
  for (Hole& hole : std::span(holes_).first(hole_count_)) {
    const std::string_view fixed(model.data() + compared, hole.place.begin - compared);
    if (!rest.starts_with(fixed)) return false;
    rest.remove_prefix(fixed.size());
    const std::size_t length = scalar_length(rest, hole.is_string);
    if (length == 0) return false;
    if (hole.is_subject) subject_ = String({rest.data() + 1, length - 2});
    rest.remove_prefix(length);
    compared = hole.place.end;
    hole.shift = (rest.data() - text.data()) - static_cast<std::ptrdiff_t>(compared);
  }
  matched_ = text.data();
  return rest == model.substr(compared);
}

const char* Stencil::shifted(std::uint32_t offset) const {
  std::ptrdiff_t shift = 0;
  for (const Hole& hole : std::span(holes_).first(hole_count_)) {
    if (hole.place.end <= offset) shift = hole.shift;
  }
  return matched_ + (offset + shift);
}

std::string_view Stencil::locate(Place place) const {
  return {shifted(place.begin), shifted(place.end)};
}

}  // namespace holdfast::json
