#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "engine/base/text.hpp"
#include "engine/schema/node.hpp"

namespace perdure {
namespace {

constexpr std::size_t kSchemaProblemsShown = 10;

std::size_t schema_weight_of(const Json& value) {
  std::size_t weight = 4;
  if (const auto* text = value.if_string()) {
    weight += text->size();
  } else if (const JsonArray* list = value.if_array()) {
    for (const Json& item : *list) weight += schema_weight_of(item);
  } else if (const JsonObject* map = value.if_object()) {
    for (const auto& member : *map) weight += member.key().size() + schema_weight_of(member.value());
  }
  return weight;
}

// Generous for any value, and growing with it up to a cap.
WorkBudget schema_budget_for(const Json& value) {
  return WorkBudget(std::min<std::size_t>(2'000'000 + 32 * schema_weight_of(value), 100'000'000));
}

// The node itself, or what it stands for if it only refers to another.
const SchemaNode& behind_references(const SchemaNode& node) {
  const SchemaNode* at = &node;
  for (std::size_t hops = 0; hops < Limits::kNesting && at->reference != nullptr && at->types.empty();
       ++hops) {
    at = at->reference;
  }
  return *at;
}

// Walks a value twice if need be: quietly, stopping at the first fault, and then to put its faults in words.
// Each method says whether the walk goes on, which in the quiet walk is whether the value is valid.
class SchemaChecker {
 public:
  explicit SchemaChecker(const Json& value) : budget_(schema_budget_for(value)) {}

  std::vector<std::string> problems(const SchemaNode& root, const Json& value) {
    const bool valid = accepts(root, value);
    if (budget_.exhausted()) {
      return {
          fmt::format("the value takes too much work to check against the schema, or leads more than {} "
                      "subschemas deep; send a smaller or flatter one",
                      kDeepest)};
    }
    if (valid) return {};
    budget_ = schema_budget_for(value);
    std::vector<std::string> found = explain(root, value, kSchemaProblemsShown + 1);
    if (found.empty()) return {"the value does not match the schema"};
    if (found.size() > kSchemaProblemsShown) found.back() = "there are more problems; fix these first";
    return found;
  }

 private:
  using Meeting = std::pair<const SchemaNode*, const Json*>;
  struct Report {
    std::vector<std::string> problems;
    std::size_t room = 0;
    std::set<Meeting> covered;
  };
  using PathStep = std::variant<std::string_view, std::size_t>;

  // Eight subschemas at each level of the deepest value, which the stack holds with ease.
  static constexpr std::size_t kDeepest = 8 * Limits::kNesting;
  static constexpr std::size_t kStepsWorthRemembering = 32;
  static constexpr std::size_t kAlternativesShown = 4;

  bool accepts(const SchemaNode& node, const Json& value) {
    Report* const outer = std::exchange(report_, nullptr);
    const bool valid = visit(node, value);
    report_ = outer;
    return valid;
  }

  std::vector<std::string> explain(const SchemaNode& node, const Json& value, std::size_t room) {
    Report report{{}, room};
    Report* const outer = std::exchange(report_, &report);
    visit(node, value);
    report_ = outer;
    return std::move(report.problems);
  }

  std::string path_text() const {
    std::string text;
    for (const PathStep& step : path_) {
      if (const auto* key = std::get_if<std::string_view>(&step)) {
        text += fmt::format("{}{}", text.empty() ? "" : ".", abbreviate(*key, 60));
      } else {
        text += fmt::format("[{}]", std::get<std::size_t>(step));
      }
    }
    return abbreviate(text, 300);
  }

  // `words` is called only if they are wanted.
  template <class Words>
  bool refuse(Words words) {
    if (report_ == nullptr) return false;
    const std::string message = abbreviate(words(), 800);
    if (budget_.exhausted()) return false;
    std::string problem = path_.empty() ? message : fmt::format("{}: {}", path_text(), message);
    if (std::ranges::count(report_->problems, problem) == 0) report_->problems.push_back(std::move(problem));
    return report_->problems.size() < report_->room;
  }

  bool unless(const SchemaComplaint& complaint) {
    return !complaint || refuse([&] { return *complaint; });
  }

  template <class Check>
  bool below(PathStep step, Check check) {
    path_.push_back(step);
    const bool go_on = check();
    path_.pop_back();
    return go_on;
  }

  bool visit(const SchemaNode& node, const Json& value) {
    if (depth_ == kDeepest) budget_.exhaust();
    if (!budget_.spend(1)) return false;
    if (node.nullable && value.is_null()) return true;
    if (node.refuses_all) return refuse([] { return std::string("no value is allowed here"); });
    if (!has_schema_type(node, value))
      return refuse([&] { return expected_schema_types(node.types, value); });
    ++depth_;
    const bool go_on = unless(check_value_choices(node, value, budget_)) && visit_by_kind(node, value) &&
                       visit_reference(node, value) && visit_combinations(node, value);
    --depth_;
    return go_on;
  }

  bool visit_by_kind(const SchemaNode& node, const Json& value) {
    if (value.is_number()) return unless(check_number_keywords(node, value));
    if (value.is_string()) return unless(check_string_keywords(node, value, budget_));
    if (value.is_array())
      return visit_items(node, value.get_array()) && visit_contains(node, value.get_array());
    if (value.is_object()) return visit_required(node, value) && visit_members(node, value.get_object());
    return true;
  }

  bool visit_items(const SchemaNode& node, const JsonArray& items) {
    if (!unless(check_count_range(node.item_count, items.size(), "item"))) return false;
    for (std::size_t i = 0; i < items.size(); ++i) {
      const SchemaNode* schema = i < node.prefix_items.size() ? node.prefix_items[i] : node.items;
      if (schema == nullptr) break;
      if (!below(i, [&] { return visit(*schema, items[i]); })) return false;
    }
    return !node.unique_items || unless(check_unique_items(items, budget_));
  }

  bool visit_contains(const SchemaNode& node, const JsonArray& items) {
    if (node.contains == nullptr) return true;
    const auto count =
        std::ranges::count_if(items, [&](const Json& item) { return accepts(*node.contains, item); });
    return unless(check_count_range(node.contains_count, static_cast<std::size_t>(count),
                                    "\"contains\"-matching item"));
  }

  bool visit_required(const SchemaNode& node, const Json& object) {
    const auto has_all = [&](const SchemaNode::Names& keys, std::string_view because) {
      return budget_.spend(keys.size()) && std::ranges::all_of(keys, [&](std::string_view key) {
               return json_member(object, key) != nullptr || below(key, [&] {
                        return refuse([&] {
                          return because.empty() ? "is required"
                                                 : fmt::format("is required with \"{}\"", because);
                        });
                      });
             });
    };
    if (!budget_.spend(node.dependent_required.size() + node.dependent_schemas.size())) return false;
    if (!has_all(node.required, "")) return false;
    for (const auto& [key, others] : node.dependent_required) {
      if (json_member(object, key) != nullptr && !has_all(others, key)) return false;
    }
    return std::ranges::all_of(node.dependent_schemas, [&](const auto& dependent) {
      return json_member(object, dependent.first) == nullptr || visit(*dependent.second, object);
    });
  }

  bool visit_members(const SchemaNode& node, const JsonObject& object) {
    return unless(check_count_range(node.property_count, object.size(), "key")) &&
           budget_.spend(object.size()) && std::ranges::all_of(object, [&](const auto& member) {
             const std::string_view key = member.key();
             return below(key,
                          [&] { return visit_key(node, key) && visit_member(node, key, member.value()); });
           });
  }

  bool visit_key(const SchemaNode& node, std::string_view key) {
    if (node.property_names == nullptr) return true;
    const Json name(key);
    transient_ = &name;
    const bool go_on =
        accepts(*node.property_names, name) || refuse([&] {
          return fmt::format("this key is not allowed: {}", first_problem(*node.property_names, name));
        });
    transient_ = nullptr;
    return go_on;
  }

  bool visit_member(const SchemaNode& node, std::string_view key, const Json& value) {
    const auto property = node.properties.find(key);
    bool described = property != node.properties.end();
    if (described && !visit(*property->second, value)) return false;
    for (const auto& [pattern, schema] : node.pattern_properties) {
      if (!pattern.found_in(key, budget_)) continue;
      described = true;
      if (!visit(*schema, value)) return false;
    }
    if (described || node.additional_properties == nullptr) return true;
    if (!node.additional_properties->refuses_all) return visit(*node.additional_properties, value);
    return refuse([&] {
      SchemaNode::Names known;
      for (const auto& entry : node.properties) known.push_back(entry.first);
      budget_.spend(known.size());
      const std::string near = did_you_mean(key, known);
      const bool listed = near.empty() && !known.empty();
      return "is not a known property" + (listed ? fmt::format("; use {}", fmt::join(known, ", ")) : near);
    });
  }

  // Only references let a node meet one value again, so remembering their verdicts keeps nests polynomial.
  bool visit_reference(const SchemaNode& node, const Json& value) {
    if (node.reference == nullptr) return true;
    const Meeting key(node.reference, &value);
    if (const auto known = verdicts_.find(key);
        known != verdicts_.end() && (known->second || report_ == nullptr)) {
      return known->second;
    }
    if (report_ != nullptr && !report_->covered.insert(key).second) return true;
    const std::size_t before = budget_.left();
    const bool go_on = visit(*node.reference, value);
    if (report_ == nullptr && &value != transient_ && before - budget_.left() > kStepsWorthRemembering) {
      verdicts_.emplace(key, go_on);
    }
    return go_on;
  }

  bool visit_combinations(const SchemaNode& node, const Json& value) {
    const auto matches = [&](const SchemaNode* schema) { return accepts(*schema, value); };
    for (const SchemaNode* schema : node.all_of) {
      if (!visit(*schema, value)) return false;
    }
    if (!node.any_of.empty() && std::ranges::none_of(node.any_of, matches) &&
        !refuse_all(node.any_of, value)) {
      return false;
    }
    const auto count = std::ranges::count_if(node.one_of, matches);
    if (count == 0 && !node.one_of.empty() && !refuse_all(node.one_of, value)) return false;
    if (count > 1 &&
        !unless(fmt::format("matches {} of the alternatives, but must match exactly one", count))) {
      return false;
    }
    if (node.negated != nullptr && matches(node.negated) &&
        !unless("matches a form that the schema excludes")) {
      return false;
    }
    if (node.condition == nullptr) return true;
    const SchemaNode* branch = matches(node.condition) ? node.then : node.otherwise;
    return branch == nullptr || visit(*branch, value);
  }

  // Whether no constant property, such as the tag of a union, rules the alternative out.
  bool carries_tags_of(const SchemaNode& alternative, const Json& value) {
    return budget_.spend(alternative.properties.size()) &&
           std::ranges::none_of(alternative.properties, [&](const auto& property) {
             const Json* member = json_member(value, property.first);
             const std::vector<ValueChoice>& choices = property.second->choices;
             return member != nullptr && !choices.empty() && choices[0].canonical.size() == 1 &&
                    !accepts(*property.second, *member);
           });
  }

  // With a path that starts at the value.
  std::string first_problem(const SchemaNode& node, const Json& value) {
    std::vector<PathStep> outer = std::exchange(path_, {});
    const bool was_summarizing = std::exchange(summarizing_, true);
    const std::vector<std::string> found = explain(node, value, 1);
    summarizing_ = was_summarizing;
    path_ = std::move(outer);
    return found.empty() ? std::string() : found.front();
  }

  // No alternative matches. If the value was plainly meant as one of them, that one's faults say the most.
  bool refuse_all(const SchemaNode::Nodes& alternatives, const Json& value) {
    if (report_ == nullptr) return false;
    std::vector<SchemaType> types;
    SchemaNode::Nodes typed;
    SchemaNode::Nodes tagged;
    for (const SchemaNode* alternative : alternatives) {
      const SchemaNode& shape = behind_references(*alternative);
      types.insert(types.end(), shape.types.begin(), shape.types.end());
      if (!has_schema_type(shape, value)) continue;
      typed.push_back(alternative);
      if (carries_tags_of(shape, value)) tagged.push_back(alternative);
    }
    if (typed.empty()) return unless(expected_schema_types(types, value));
    const SchemaNode::Nodes& meant = tagged.empty() ? typed : tagged;
    if (meant.size() == 1) return visit(*meant.front(), value);
    std::string message = "matches none of the alternatives";
    for (std::size_t i = 0; !summarizing_ && i < std::min(meant.size(), kAlternativesShown); ++i) {
      message += fmt::format("{} ({})", i == 0 ? ":" : " or", first_problem(*meant[i], value));
    }
    return unless(message);
  }

  WorkBudget budget_;
  Report* report_ = nullptr;  // Null in a quiet walk.
  std::vector<PathStep> path_;
  std::size_t depth_ = 0;
  bool summarizing_ = false;
  const Json* transient_ = nullptr;  // A key being checked as a value. Its address will be used again.
  std::map<Meeting, bool> verdicts_;
};

}  // namespace

std::vector<std::string> check_schema_node(const SchemaNode& root, const Json& value) {
  return SchemaChecker(value).problems(root, value);
}

}  // namespace perdure
