#include "core/schema/program.hpp"

#include <algorithm>

namespace holdfast::schema {
namespace {

/// The nodes that are applied to the same value as `node`.
std::vector<NodeId> applied_in_place(const Node& node) {
  std::vector<NodeId> ids;
  if (const Applicators* rules = node.applicators.get()) {
    ids = {rules->negation, rules->condition, rules->then, rules->otherwise};
    for (const auto* list : {&rules->all, &rules->any, &rules->one}) {
      ids.insert(ids.end(), list->begin(), list->end());
    }
  }
  if (node.object) {
    for (const Dependency& dependency : node.object->dependencies) ids.push_back(dependency.node);
  }
  std::erase(ids, kNoNode);
  return ids;
}

Types union_of(const Program& program, const std::vector<NodeId>& branches) {
  Types types = branches.empty() ? kAllTypes : 0;
  for (const NodeId id : branches) types |= program.nodes[id].possible_types;
  return types;
}

const Field* own_tag(const Program& program, const Node& node) {
  if (!node.object) return nullptr;
  for (const Field& field : node.object->fields) {
    if (field.node == kNoNode) continue;
    const Node& target = program.nodes[field.node];
    const bool is_fixed = target.constant || (target.enumeration && target.enumeration->size() == 1);
    if (is_fixed && !target.applicators && !target.object && !target.array) return &field;
  }
  return nullptr;
}

/// The nodes that `node` applies in place are already summarised.
void summarise(const Program& program, Node& node) {
  node.possible_types = node.types;
  node.tag = own_tag(program, node);
  if (const Applicators* rules = node.applicators.get()) {
    for (const NodeId id : rules->all) {
      node.possible_types &= program.nodes[id].possible_types;
      if (node.tag == nullptr) node.tag = program.nodes[id].tag;
    }
    node.possible_types &= union_of(program, rules->any);
    node.possible_types &= union_of(program, rules->one);
  }
  if (node.nullable) node.possible_types |= type_bit(json::Type::null);
  const bool integers_only =
      (node.types & type_bit(json::Type::number)) != 0 && (node.types & kFractions) == 0;
  node.type_only = !integers_only && !node.enumeration && !node.constant && node.number.empty() &&
                   !node.string && !node.array && !node.object && !node.applicators;
}

}  // namespace

std::size_t ObjectRules::find(std::string_view name) const {
  const auto found =
      std::ranges::lower_bound(index, name, shorter_or_less, [&](std::uint32_t i) { return fields[i].name; });
  return found != index.end() && fields[*found].name == name ? *found : fields.size();
}

std::optional<NodeId> analyse(Program& program) {
  // A depth-first walk on a stack of its own, since references can chain without limit.
  enum class Visit : std::uint8_t { unseen, open, done };
  std::vector<Visit> visits(program.nodes.size());
  std::vector<NodeId> stack(program.nodes.size());
  for (NodeId id = 0; id < stack.size(); ++id) stack[id] = id;
  while (!stack.empty()) {
    const NodeId id = stack.back();
    if (visits[id] != Visit::unseen) {
      if (std::exchange(visits[id], Visit::done) == Visit::open) summarise(program, program.nodes[id]);
      stack.pop_back();
      continue;
    }
    visits[id] = Visit::open;
    for (const NodeId next : applied_in_place(program.nodes[id])) {
      if (visits[next] == Visit::open) return next;
      stack.push_back(next);
    }
  }
  return std::nullopt;
}

}  // namespace holdfast::schema
