#include "engine/dag/template_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "engine/base/text.hpp"
#include "engine/dag/ids.hpp"
#include "engine/dag/scalar.hpp"
#include "engine/dag/sensitivity.hpp"

namespace perdure {
namespace {

constexpr auto kTemplateRoots = names("params", "run", "tasks", "item", "args", "env", "secrets");
constexpr auto kReadableOfRun = names("id", "date", "scheduled_at");
constexpr auto kReadableOfCall = names("idempotency_key", "key", "tool", "task", "step", "sent_at", "undoes");
constexpr auto kReadableOfTask = names("output", "state", "instances");

bool is_listed_name(std::span<const std::string_view> list, std::string_view name) {
  return std::ranges::find(list, name) != list.end();
}

std::string_view place_of_name(std::string_view name) {
  if (name == "event") return R"("notify")";
  if (name == "call") return R"(a "check" or an "undo")";
  if (name == "result") return R"(an "undo")";
  if (name == "reply") return R"(a check's "ran_when", "not_ran_when" and "result")";
  if (name == "input") return R"(a guardrail's "when")";
  if (name == "output") return R"(an output guardrail's "when")";
  return is_listed_name(kStopNames, name) ? R"("stop_when")" : "";
}

std::string nearest_or_all(ProblemList& problems, std::string_view name,
                           std::span<const std::string_view> all) {
  const std::string nearest = problems.suggest(name, all);
  return nearest.empty() ? fmt::format("; the names here are {}", fmt::join(all, ", ")) : nearest;
}

// The properties of a schema that lists all it takes, or null.
const JsonObject* closed_properties(const Json& schema) {
  for (const char* key : {"patternProperties", "allOf", "anyOf", "oneOf", "$ref"}) {
    if (json_member(schema, key) != nullptr) return nullptr;
  }
  const Json* others = json_member(schema, "additionalProperties");
  if (others != nullptr && *others != Json(false)) return nullptr;
  const Json* properties = json_member(schema, "properties");
  return properties == nullptr ? nullptr : properties->if_object();
}

bool mentions_template_root(std::string_view inside, bool is_stored, std::span<const std::string_view> more) {
  const auto mentions = [&](std::string_view root) {
    if (is_stored && root == "env") return false;
    if (trim(inside) == root) return true;
    for (std::size_t at = inside.find(root); at != std::string_view::npos; at = inside.find(root, at + 1)) {
      const std::string_view after = inside.substr(at + root.size());
      const bool starts_name =
          at == 0 || std::string_view(" \t\n([{,:+-*/<>=!").find(inside[at - 1]) != std::string_view::npos;
      if (starts_name && (after.starts_with('.') || after.starts_with('[') || after.starts_with(')'))) {
        return true;
      }
    }
    return false;
  };
  return std::ranges::any_of(kTemplateRoots, mentions) || mentions("event") ||
         std::ranges::any_of(more, mentions);
}

bool holds_template_braces(const DocNode& node) {
  return node.text.find("{{") != std::string::npos ||
         std::ranges::any_of(node.children,
                             [](const DocNode* child) { return holds_template_braces(*child); });
}

bool holds_text_like_a_name(const DocNode& node, std::span<const std::string_view> roots) {
  const std::size_t dot = node.text.find('.');
  return (dot != std::string::npos && is_listed_name(roots, std::string_view(node.text).substr(0, dot))) ||
         std::ranges::any_of(node.children,
                             [&](const DocNode* child) { return holds_text_like_a_name(*child, roots); });
}

}  // namespace

TemplateReader TemplateReader::with_names(std::span<const std::string_view> more) const {
  TemplateReader wider = *this;
  wider.names_ = more;
  return wider;
}

TemplateReader TemplateReader::for_trigger(std::span<const std::string_view> roots,
                                           std::span<const std::string_view> members) const {
  TemplateReader narrower = with_names(roots);
  narrower.members_ = members;
  narrower.is_for_trigger_ = true;
  return narrower;
}

TemplateReader TemplateReader::for_remedy(std::span<const std::string_view> more,
                                          std::span<const std::string_view> of_reply) const {
  static const Json kAnyArguments = JsonObject();
  TemplateReader wider = with_names(more);
  if (parameters_ == nullptr) wider.parameters_ = &kAnyArguments;
  wider.members_ = of_reply;
  wider.is_for_remedy_ = true;
  return wider;
}

std::optional<std::size_t> TemplateReader::find_own_template(std::string_view text) const {
  return find_template(text, draft_.is_stored, names_.first(is_for_remedy_ ? names_.size() : 0));
}

std::string_view TemplateReader::payload() const {
  if (parameters_ != nullptr) return "arguments";
  return is_listed_name(names_, "event") ? "event" : "";
}

Template TemplateReader::text(const DocField& field, SecretUse secrets) {
  const std::optional<std::string_view> source = field.text();
  if (!source) return {};
  if (draft_.is_code) return Template::literal(std::string(*source));
  refuse_bare_expressions(field);
  Result<Template, SyntaxError> parsed = Template::parse(*source);
  if (!parsed) {
    field.error_within(parsed.error().offset, fmt::format("has a bad template: {}", parsed.error().message));
    return {};
  }
  for (const Reference& reference : parsed->references()) check(field, reference, secrets);
  return *std::move(parsed);
}

ValueTemplate TemplateReader::value(const DocField& field, SecretUse secrets) {
  if (draft_.is_code || !holds_template_braces(field.node())) {
    refuse_bare_expressions(field);
    return {field.value()};
  }
  if (field.node().is_scalar()) return {text(field, secrets)};
  if (field.is(DocKind::kList)) {
    ValueTemplate::List list;
    for (const DocField& item : field.items()) list.push_back(value(item, secrets));
    return {std::move(list)};
  }
  ValueTemplate::Map map;
  for (const DocField& member : field.members()) {
    if (find_own_template(member.name())) member.error_at_key("is a key, and only values take templates");
    map.emplace_back(member.name(), value(member, secrets));
  }
  return {std::move(map)};
}

std::optional<Expression> TemplateReader::condition(const DocField& field) {
  if (field.is(DocKind::kNumber)) {
    field.wrong_kind("a condition");
    return std::nullopt;
  }
  const std::optional<std::string_view> written = field.text();
  if (!written) return std::nullopt;
  std::string_view source = trim(*written);
  if (const std::optional<bool> constant = spelt_boolean(source)) {
    return *Expression::parse(*constant ? "true" : "false");
  }
  if (source.starts_with("{{") && source.ends_with("}}")) source = trim(source.substr(2, source.size() - 4));
  if (source.empty()) {
    field.error("is empty; it must be a condition");
    return std::nullopt;
  }
  const auto start = static_cast<std::size_t>(source.data() - written->data());
  Result<Expression, SyntaxError> parsed = Expression::parse(source);
  if (parsed && !find_own_template(source)) {
    for (Reference& reference : parsed->references()) {
      reference.offset += start;
      check(field, reference, SecretUse::kRefused);
    }
    return *std::move(parsed);
  }
  if (parsed || source.find("{{") != std::string_view::npos) {
    field.error("must be one expression, with no {{ }} inside it, like params.count > 3");
  } else {
    field.error_within(start + parsed.error().offset,
                       fmt::format("has a bad expression: {}", parsed.error().message));
  }
  return std::nullopt;
}

void TemplateReader::refuse_bare_expressions(const DocField& field) const {
  const bool may_hold_one = holds_text_like_a_name(field.node(), is_for_trigger_ ? names_ : kTemplateRoots) ||
                            (is_for_remedy_ && holds_text_like_a_name(field.node(), names_));
  if (draft_.is_stored || !may_hold_one) return;
  if (!field.node().is_scalar()) {
    for (const DocField& inner : field.is(DocKind::kList) ? field.items() : field.members())
      refuse_bare_expressions(inner);
    return;
  }
  const Result<Expression, SyntaxError> parsed = Expression::parse(field.node().text);
  const auto is_known = [&](const Reference& reference) { return has_value(reference); };
  if (!parsed || !std::ranges::any_of(parsed->references(), is_known)) return;
  field.error(
      R"(would be passed on as plain text; write "{{ ... }}" around it, or "{{ '...' }}" if the text is meant)");
}

// Only names that exist count, since `params.json` and `run.sh` are files.
bool TemplateReader::has_value(const Reference& reference) const {
  const std::vector<std::string>& path = reference.path;
  if (path.size() < 2) return false;
  if (is_for_trigger_) return members_.empty() || is_listed_name(members_, path[1]);
  if (is_for_remedy_ && is_listed_name(names_, path[0]))
    return path[0] != "call" || is_listed_name(kReadableOfCall, path[1]);
  if (path[0] == "params") return draft_.dag.params.contains(path[1]);
  if (path[0] == "run") return is_listed_name(kReadableOfRun, path[1]);
  if (path[0] == "tasks") return path.size() > 2 && is_listed_name(kReadableOfTask, path[2]);
  const Json* properties = parameters_ == nullptr ? nullptr : json_member(*parameters_, "properties");
  return path[0] == "args" && properties != nullptr && json_member(*properties, path[1]) != nullptr;
}

void TemplateReader::check(const DocField& field, const Reference& reference, SecretUse secrets) {
  const std::string& root = reference.path.front();
  std::string fault;
  // Its params and tasks are those of the DAGs that use it.
  if (draft_.reading_unused && (root == "params" || root == "tasks")) return;
  if (is_for_trigger_ && root != "env" && root != "secrets") {
    fault = check_in_trigger(reference);
  } else if (root == "item") {
    if (!reads_.item) reads_.item = field.node().place_within(reference.offset);
  } else if (root == "params") {
    fault = check_param(reference);
  } else if (root == "run") {
    fault = check_run(reference);
  } else if (root == "tasks") {
    fault = check_task(reference, field);
  } else if (root == "args") {
    fault = check_argument(reference);
  } else if (root == "env") {
    fault = check_setting(reference, field);
  } else if (root == "secrets") {
    fault = check_secret(reference, secrets);
  } else if (is_listed_name(names_, root)) {
    fault = check_own_name(reference);
  } else if (const std::string_view place = place_of_name(root);
             !place.empty() && !draft_.dag.params.contains(root)) {
    fault = fmt::format("which exists only in {}", place);
  } else if (draft_.dag.params.contains(root)) {
    fault =
        fmt::format("which is unknown; did you mean \"params.{}\"?", abbreviate(root, Limits::kNameBytes));
  } else {
    std::vector<std::string_view> known(names_.begin(), names_.end());
    known.insert(known.end(), kTemplateRoots.begin(), kTemplateRoots.end());
    fault = "which is unknown" + nearest_or_all(draft_.problems, root, known);
  }
  if (fault.empty()) return;
  const std::string path = fmt::format("{}", fmt::join(reference.path, "."));
  field.error_within(reference.offset,
                     fmt::format("reads {}, {}", abbreviate(path, Limits::kNameBytes), fault));
}

std::string TemplateReader::check_param(const Reference& reference) {
  if (reference.path.size() < 2 || draft_.dag.params.contains(reference.path[1])) return {};
  return "which is not declared under \"params\"" +
         draft_.problems.suggest(reference.path[1], draft_.dag.params);
}

std::string TemplateReader::check_run(const Reference& reference) {
  if (reference.path.size() < 2 || is_listed_name(kReadableOfRun, reference.path[1])) return {};
  return "which a run does not have" + nearest_or_all(draft_.problems, reference.path[1], kReadableOfRun);
}

std::string TemplateReader::check_task(const Reference& reference, const DocField& field) {
  if (reference.path.size() < 3) return "but must name a task and a field, like tasks.NAME.output";
  const auto task = draft_.dag.task_index.find(reference.path[1]);
  if (task == draft_.dag.task_index.end()) {
    return "but there is no such task" + draft_.problems.suggest(reference.path[1], draft_.dag.task_index);
  }
  const std::string& part = reference.path[2];
  if (!is_listed_name(kReadableOfTask, part)) {
    return "which a task does not have" + nearest_or_all(draft_.problems, part, kReadableOfTask);
  }
  if (part == "instances" && !draft_.has_for_each[task->second]) {
    return R"(but only a task with "for_each" has instances)";
  }
  reads_.tasks.push_back({task->second, field.node().place_within(reference.offset)});
  return {};
}

std::string TemplateReader::check_argument(const Reference& reference) {
  if (parameters_ == nullptr) return "but only a tool has args";
  const JsonObject* properties = closed_properties(*parameters_);
  if (reference.path.size() < 2 || properties == nullptr || properties->contains(reference.path[1]))
    return {};
  return "which is not among the tool's \"parameters\"" +
         draft_.problems.suggest(reference.path[1], *properties);
}

std::string TemplateReader::check_own_name(const Reference& reference) {
  const std::string& root = reference.path.front();
  std::span<const std::string_view> members;
  if (root == "event") members = kEventMembers;
  if (root == "call") members = kReadableOfCall;
  if (root == "reply") members = members_;
  if (members.empty() || reference.path.size() < 2 || is_listed_name(members, reference.path[1])) return {};
  return fmt::format("which {} {} does not have{}", root == "event" ? "an" : "this", root,
                     nearest_or_all(draft_.problems, reference.path[1], members));
}

std::string TemplateReader::check_in_trigger(const Reference& reference) {
  const std::vector<std::string>& path = reference.path;
  if (!is_listed_name(names_, path.front()))
    return "which this trigger does not have" + nearest_or_all(draft_.problems, path.front(), names_);
  if (path.size() < 2) return {};
  if (path.front() == "headers" && path[1] != lowercase(path[1]))
    return "but the names of headers are in lower case";
  if (members_.empty() || is_listed_name(members_, path[1])) return {};
  return fmt::format("which {} does not have{}", path.front(),
                     nearest_or_all(draft_.problems, path[1], members_));
}

std::string TemplateReader::check_setting(const Reference& reference, const DocField& field) {
  if (reference.path.size() != 2 || !is_variable_name(reference.path[1])) {
    return fmt::format("but must name one environment variable, like env.REGION{}",
                       draft_.dag.params.contains("env") ? "; did you mean \"params.env\"?" : "");
  }
  const std::string& name = reference.path[1];
  if (names_a_secret(name))
    return fmt::format("which each run would store, and that is a secret's name; write {{{{ secrets.{} }}}}",
                       name);
  if (draft_.reading_unused) return {};
  draft_.dag.secret_names.settings[name] |= !reference.optional;
  draft_.setting_places.emplace(name, field.node().place_within(reference.offset));
  return {};
}

std::string TemplateReader::check_secret(const Reference& reference, SecretUse secrets) {
  if (secrets == SecretUse::kRefused) {
    return "but a secret here would be stored in the journal; secrets go in command, env, stdin and http, "
           "and "
           "in a model's base_url and headers";
  }
  if (reference.path.size() != 2 || !is_variable_name(reference.path[1])) {
    return "but a secret is named after an environment variable, like secrets.API_TOKEN";
  }
  if (!draft_.reading_unused) draft_.secrets.insert(reference.path[1]);
  return {};
}

std::optional<std::size_t> find_template(std::string_view text, bool is_stored,
                                         std::span<const std::string_view> more) {
  for (std::size_t open = text.find("{{"); open != std::string_view::npos;) {
    const std::size_t close = text.find("}}", open + 2);
    if (close == std::string_view::npos) break;
    if (mentions_template_root(text.substr(open + 2, close - open - 2), is_stored, more)) return open;
    open = text.find("{{", close);
  }
  return std::nullopt;
}

}  // namespace perdure
