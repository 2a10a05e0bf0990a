#include "core/schema/validator.hpp"

namespace holdfast::schema {
namespace {

/// Past this, a run goes on without remembering more.
constexpr std::size_t kMaxVerdicts = 500'000;

void merge(const std::vector<bool>& from, std::vector<bool>& into) {
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (from[i]) into[i] = true;
  }
}

}  // namespace

/// What the branches of a union made of a value.
struct Validator::Tally {
  std::size_t typed = 0;  ///< how many allow its type
  NodeId last_typed = kNoNode;
  std::size_t passed = 0;
  std::optional<Fault> furthest;
  bool tied = false;

  void add(const Fault& fault) {
    if (furthest && fault.reach < furthest->reach) return;
    tied = furthest && fault.reach == furthest->reach;
    furthest = fault;
  }
};

/// Only a shared node can meet the same value twice, so remembering those keeps nested unions from taking
/// exponential time. A verdict is no use where it depends on the dynamic scope or must come with marks.
bool Validator::check_remembered(const Node& node, json::Value value, Marks* marks) {
  if (!program_.dynamic_anchors.empty()) return check_in_scope(node, value, marks);
  if (budget_ >= remember_below_ || !node.shared) return check_all_keywords(node, value, marks);

  auto& verdicts = verdicts_ ? *verdicts_ : verdicts_.emplace();
  const auto key = static_cast<std::uint64_t>(((&node - nodes_) << 32U) + (value.node() - instance_.node()));
  if (const auto known = verdicts.find(key); known != verdicts.end()) {
    if (known->second) fault_ = *known->second;
    if (known->second || marks == nullptr) return !known->second;
  }
  const bool valid = check_all_keywords(node, value, marks);
  if (verdicts.size() < kMaxVerdicts) verdicts.try_emplace(key, valid ? std::nullopt : std::optional(fault_));
  return valid;
}

bool Validator::check_in_scope(const Node& node, json::Value value, Marks* marks) {
  const Scope scope{node.resource, scope_};
  if (scope_ == nullptr || scope_->resource != node.resource) scope_ = &scope;
  const bool valid = check_all_keywords(node, value, marks);
  scope_ = scope.outer;
  return valid;
}

NodeId Validator::dynamic_target(const Applicators& rules) {
  NodeId outermost = rules.dynamic_target;
  for (const Scope* scope = scope_; scope != nullptr; scope = scope->outer) {
    spend(1 + (rules.dynamic_anchor.size() / 8));
    const auto anchor = program_.dynamic_anchors.find({scope->resource, rules.dynamic_anchor});
    if (anchor != program_.dynamic_anchors.end()) outermost = anchor->second;
  }
  return outermost;
}

bool Validator::check_all_keywords(const Node& node, json::Value value, Marks* marks) {
  if (!node.applicators) return check_content(node, value, marks);
  NodeId unevaluated = kNoNode;
  if (value.is_array()) unevaluated = node.applicators->unevaluated_items;
  if (value.is_object()) unevaluated = node.applicators->unevaluated_fields;
  if (unevaluated == kNoNode)
    return check_content(node, value, marks) && check_applicators(node, value, marks);

  Marks own = blank_marks(value);
  const bool valid = check_content(node, value, &own) && check_applicators(node, value, &own) &&
                     check_unevaluated(unevaluated, value, own);
  if (valid && marks != nullptr) marks->assign(marks->size(), true);
  return valid;
}

bool Validator::check_applicators(const Node& node, json::Value value, Marks* marks) {
  const Applicators& rules = *node.applicators;
  spend(rules.all.size());
  for (const NodeId id : rules.all) {
    if (!check(id, value, marks)) return false;
  }
  if (rules.dynamic_target != kNoNode && !check(dynamic_target(rules), value, marks)) return false;
  if (!rules.any.empty() && !check_union(node, Keyword::any_of, value, marks)) return false;
  if (!rules.one.empty() && !check_union(node, Keyword::one_of, value, marks)) return false;
  if (rules.negation != kNoNode && check(rules.negation, value)) return fail(Keyword::negation, node, value);
  if (rules.condition == kNoNode) return true;
  const NodeId consequence = attempt(rules.condition, value, marks) ? rules.then : rules.otherwise;
  return consequence == kNoNode || check(consequence, value, marks);
}

bool Validator::check_unevaluated(NodeId id, json::Value value, const Marks& marks) {
  std::size_t position = 0;
  for (const json::Value element : value.elements()) {
    if (!marks[position++] && !check(id, element)) return false;
  }
  for (const json::Member member : value.members()) {
    if (!marks[position++] && !check(id, member.value)) return false;
  }
  return true;
}

bool Validator::check_union(const Node& node, Keyword keyword, json::Value value, Marks* marks) {
  const bool wants_one = keyword == Keyword::one_of;
  Tally tally;
  for (const NodeId id : wants_one ? node.applicators->one : node.applicators->any) {
    if (--budget_ < 0) return fail(Keyword::limit, node, value);
    if ((nodes_[id].possible_types & type_bit(value.type())) == 0) continue;
    ++tally.typed;
    tally.last_typed = id;
    if (has_other_tag(nodes_[id], value)) continue;
    if (!attempt(id, value, marks)) {
      tally.add(fault_);
      continue;
    }
    if (!wants_one && marks == nullptr) return true;
    if (++tally.passed > 1 && wants_one) return fail(Keyword::ambiguous, node, value);
  }
  return tally.passed > 0 || fail_union(node, keyword, value, tally);
}

/// Reports the fault of the branch that the value was meant for, where one stands out.
bool Validator::fail_union(const Node& node, Keyword keyword, json::Value value, const Tally& tally) {
  if (tally.typed == 0 && node.possible_types != 0) return fail(Keyword::type, node, value);
  if (tally.typed == 1 && !tally.furthest) return check(tally.last_typed, value);
  if (!tally.furthest || tally.tied) return fail(keyword, node, value);
  fault_ = *tally.furthest;
  return false;
}

bool Validator::has_other_tag(const Node& branch, json::Value object) {
  if (branch.tag == nullptr) return false;
  for (const json::Member member : object.members()) {
    spend(1);
    if (member.key == branch.tag->name) return !check(branch.tag->node, member.value);
  }
  return false;
}

/// Checks a subschema that is allowed to fail, in which case it leaves no marks.
bool Validator::attempt(NodeId id, json::Value value, Marks* marks) {
  if (marks == nullptr) return check(id, value);
  Marks own = blank_marks(value);
  if (!check(id, value, &own)) return false;
  merge(own, *marks);
  return true;
}

Validator::Marks Validator::blank_marks(json::Value value) {
  Marks marks(value.count());
  spend(4 + marks.size());
  return marks;
}

}  // namespace holdfast::schema
