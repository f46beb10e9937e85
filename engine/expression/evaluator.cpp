#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <variant>

#include "engine/base/text.hpp"
#include "engine/expression/masked_operands.hpp"
#include "engine/expression/number.hpp"
#include "engine/expression/syntax.hpp"

namespace perdure {
namespace {

// A value that is borrowed from the scope or the tree where possible, so that a path copies nothing.
class Operand {
 public:
  explicit Operand(const Json* borrowed) : content_(std::in_place_index<0>, borrowed) {}
  explicit Operand(Json&& owned) : content_(std::in_place_index<1>, std::move(owned)) {}

  bool owned() const { return content_.index() == 1; }
  const Json& get() const { return owned() ? std::get<1>(content_) : *std::get<0>(content_); }
  Json take() && {
    if (owned()) return std::get<1>(std::move(content_));
    return get();
  }

 private:
  std::variant<const Json*, Json> content_;
};

std::string advice_for_missing_key(std::string_view key, const JsonObject& map) {
  constexpr std::size_t kKeysCompared = 1000;
  constexpr std::size_t kKeysShown = 8;
  if (const std::size_t hyphen = key.find('-');
      hyphen != std::string_view::npos && map.contains(key.substr(0, hyphen))) {
    return "; to subtract, put spaces around the \"-\"";
  }
  std::vector<std::string_view> keys;
  for (const auto& member : map) {
    if (keys.size() == kKeysCompared) break;
    keys.emplace_back(member.key());
  }
  if (std::string near = did_you_mean(key, keys); !near.empty()) return near;
  if (keys.empty()) return "; the map is empty";
  std::string listed = "; the keys are";
  for (std::size_t i = 0; i < std::min(keys.size(), kKeysShown); ++i) {
    listed += fmt::format("{} \"{}\"", i == 0 ? "" : ",", abbreviate(keys[i], 40));
  }
  return keys.size() > kKeysShown ? listed + ", ..." : listed;
}

// A fault's message continues a sentence that starts with the path.
Computed<const Json*> step_into(const Json& parent, const Json& key) {
  if (parent.is_null()) return ValueFault{"is missing: its parent is null", true};
  if (parent.is_object() && key.is_string()) {
    if (const Json* member = json_member(parent, key.get_string())) return member;
    return ValueFault{"is missing" + advice_for_missing_key(key.get_string(), parent.get_object()), true};
  }
  if (const std::optional<std::int64_t> index = as_int64(key); index && parent.is_array()) {
    const JsonArray& list = parent.get_array();
    const std::int64_t position = *index < 0 ? *index + std::ssize(list) : *index;
    if (position >= 0 && position < std::ssize(list)) return &list[static_cast<std::size_t>(position)];
    return ValueFault{"is missing: the list has " + count_of(list.size(), "item"), true};
  }
  if (parent.is_structured()) {
    return ValueFault{fmt::format("cannot be read: {} takes {}, not {}", json_kind(parent),
                                  parent.is_array() ? "a whole number" : "a string", describe_value(key))};
  }
  return ValueFault{
      fmt::format("cannot be read: its parent is {}{}", describe_value(parent),
                  parent.is_string() ? "; parse JSON text with from_json() or `output: json`" : "")};
}

class ExpressionEvaluator {
 public:
  ExpressionEvaluator(const SyntaxNode& root, std::string_view source, const Scope& scope)
      : source_(source), origin_(root.begin), scope_(scope) {}

  Computed<Json> result(const SyntaxNode& root) {
    PERDURE_ASSIGN(Operand operand, evaluate(root));
    if (!operand.owned()) PERDURE_TRY(account_for(root, operand.get()));
    return std::move(operand).take();
  }

  Computed<Json> final_result(const SyntaxNode& root) {
    PERDURE_ASSIGN(Json value, result(root));
    if (!scope_.shows_masked_text()) PERDURE_TRY(unless_masked(root, check_unmasked(value)));
    return value;
  }

  Computed<bool> holds(const SyntaxNode& node) {
    PERDURE_ASSIGN(const Operand operand, evaluate(node));
    if (operand.get().is_bool()) return operand.get().get_bool();
    if (operand.get().is_array() && scope_.takes_lists_as_conditions())
      return !operand.get().get_array().empty();
    return ValueFault{fmt::format("{} is {}, not true or false; compare it with something", text_of(node),
                                  describe_value(operand.get()))};
  }

 private:
  using Kind = SyntaxNode::Kind;
  // All the values that one evaluation builds, which bounds its memory.

  Computed<Operand> evaluate(const SyntaxNode& node) {
    switch (node.kind) {
      case Kind::kLiteral: break;
      case Kind::kName: return name(node);
      case Kind::kTaskField: return task_field(node);
      case Kind::kPath: return path(node);
      case Kind::kList:
      case Kind::kMap: return collection(node);
      case Kind::kCall: return node.function->call == nullptr ? first_present(node) : call(node);
      case Kind::kNegate: return negative(node);
      case Kind::kNot:
      case Kind::kAnd:
      case Kind::kOr: return logic(node);
      case Kind::kChain: return chain(node);
      case Kind::kChoice: return choice(node);
    }
    return Operand(&node.value);
  }

  std::string text_between(std::size_t begin, std::size_t end) const {
    return abbreviate(source_.substr(begin - origin_, end - begin), 120);
  }
  std::string text_of(const SyntaxNode& node) const { return text_between(node.begin, node.end); }

  ValueFault located(const SyntaxNode& node, const ValueFault& fault) const {
    return {fmt::format("{}: {}", text_of(node), fault.message)};
  }

  Computed<void> unless_masked(const SyntaxNode& node, const Computed<void>& check) const {
    if (check) return {};
    return ValueFault{.message = "what `" + text_of(node) + "` reads",
                      .masked_variable = check.error().masked_variable};
  }

  Computed<std::size_t> account_for(const SyntaxNode& node, const Json& value) {
    auto bytes = measure_value(value);
    if (!bytes) return located(node, bytes.error());
    built_bytes_ += *bytes;
    if (built_bytes_ <= Limits::kBuiltBytes) return bytes;
    return located(node, {fmt::format("the expression builds more than {} MiB of values",
                                      Limits::kBuiltBytes / Limits::kMiB)});
  }

  Computed<Operand> built(const SyntaxNode& node, Computed<Json> value) {
    if (!value) return located(node, value.error());
    PERDURE_TRY(account_for(node, *value));
    return Operand(*std::move(value));
  }

  Computed<Operand> name(const SyntaxNode& node) const {
    const std::string_view wanted = node.value.get_string();
    if (const Json* value = scope_.root(wanted)) return Operand(value);
    std::vector<std::string_view> visible{"tasks"};
    for (const std::string_view root : names("params", "run", "args", "item", "event", "input", "output")) {
      if (scope_.root(root) != nullptr) visible.push_back(root);
    }
    return ValueFault{fmt::format("{} is not defined here{}", text_of(node), did_you_mean(wanted, visible)),
                      true};
  }

  Computed<Operand> task_field(const SyntaxNode& node) const {
    const std::string_view task = node.operands[0].value.get_string();
    const std::string_view field = node.operands[1].value.get_string();
    if (const Json* value = scope_.task_field(task, field)) return Operand(value);
    std::vector<std::string_view> fields;
    for (const std::string_view known : names("output", "state", "instances")) {
      if (scope_.task_field(task, known) != nullptr) fields.push_back(known);
    }
    return ValueFault{fmt::format("{} is missing{}", text_of(node), did_you_mean(field, fields)), true};
  }

  Computed<Operand> path(const SyntaxNode& node) {
    PERDURE_ASSIGN(const Operand base, evaluate(node.operands[0]));
    const Json* value = &base.get();
    for (const SyntaxNode& step : std::span(node.operands).subspan(1)) {
      PERDURE_ASSIGN(const Operand key, evaluate(step));
      const auto child = step_into(*value, key.get());
      if (!child) {
        PERDURE_TRY(unless_masked(node, check_unmasked(key.get())));
        PERDURE_TRY(unless_masked(node, check_unmasked_keys(*value)));
        return ValueFault{fmt::format("{} {}", text_between(node.begin, step.end), child.error().message),
                          child.error().missing};
      }
      value = *child;
    }
    return base.owned() ? Operand(Json(*value)) : Operand(value);
  }

  Computed<Operand> collection(const SyntaxNode& node) {
    JsonArray items;
    for (const SyntaxNode& operand : node.operands) {
      PERDURE_ASSIGN(Json item, result(operand));
      items.push_back(std::move(item));
    }
    if (node.kind == Kind::kList) return built(node, Json(std::move(items)));
    JsonObject map;
    for (std::size_t i = 0; i < items.size(); i += 2)
      map.emplace(items[i].get_string(), std::move(items[i + 1]));
    return built(node, Json(std::move(map)));
  }

  Computed<Operand> first_present(const SyntaxNode& node) {
    for (const SyntaxNode& candidate : std::span(node.operands).first(node.operands.size() - 1)) {
      auto operand = evaluate(candidate);
      if (operand ? !operand->get().is_null() : !operand.error().missing) return operand;
    }
    return evaluate(node.operands.back());
  }

  Computed<Operand> call(const SyntaxNode& node) {
    std::vector<Operand> operands;
    std::vector<const Json*> arguments;
    operands.reserve(node.operands.size());  // The arguments point into it.
    for (const SyntaxNode& argument : node.operands) {
      PERDURE_ASSIGN(Operand operand, evaluate(argument));
      arguments.push_back(&operands.emplace_back(std::move(operand)).get());
    }
    PERDURE_TRY(unless_masked(node, check_unmasked_arguments(node.function->name, arguments)));
    return built(node, node.function->call(arguments));
  }

  Computed<Operand> negative(const SyntaxNode& node) {
    PERDURE_ASSIGN(const Operand operand, evaluate(node.operands[0]));
    if (!operand.get().is_number()) return located(node, {"cannot negate " + describe_value(operand.get())});
    return built(node, apply_operator(BinaryOperator::kSubtract, 0, operand.get()));
  }

  Computed<Operand> logic(const SyntaxNode& node) {
    bool truth = false;
    for (const SyntaxNode& condition : node.operands) {
      PERDURE_ASSIGN(truth, holds(condition));
      if (truth == (node.kind == Kind::kOr)) break;
    }
    return Operand(Json(node.kind == Kind::kNot ? !truth : truth));
  }

  Computed<Operand> chain(const SyntaxNode& node) {
    PERDURE_ASSIGN(Operand left, evaluate(node.operands[0]));
    for (const SyntaxNode& term : std::span(node.operands).subspan(1)) {
      PERDURE_ASSIGN(const Operand right, evaluate(term));
      PERDURE_TRY(unless_masked(node, check_unmasked_operands(term.op, left.get(), right.get())));
      PERDURE_ASSIGN(left, built(node, apply_operator(term.op, left.get(), right.get())));
    }
    return left;
  }

  Computed<Operand> choice(const SyntaxNode& node) {
    for (std::size_t i = 0; i + 1 < node.operands.size(); i += 2) {
      PERDURE_ASSIGN(const bool chosen, holds(node.operands[i + 1]));
      if (chosen) return evaluate(node.operands[i]);
    }
    return evaluate(node.operands.back());
  }

  std::string_view source_;
  std::size_t origin_;
  const Scope& scope_;
  std::size_t built_bytes_ = 0;
};

}  // namespace

Computed<Json> evaluate_syntax(const SyntaxNode& root, std::string_view source, const Scope& scope) {
  return ExpressionEvaluator(root, source, scope).final_result(root);
}

Computed<bool> test_syntax(const SyntaxNode& root, std::string_view source, const Scope& scope) {
  return ExpressionEvaluator(root, source, scope).holds(root);
}

}  // namespace perdure
