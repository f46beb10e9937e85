#include "engine/dag/wait_section.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/dag/params.hpp"
#include "engine/dag/schema_field.hpp"

namespace perdure {
namespace {

// The text of a template that has no holes.
std::optional<std::string_view> fixed_text(const Template& text) {
  const auto* literal = text.parts.size() == 1 ? std::get_if<std::string>(&text.parts.front()) : nullptr;
  return literal != nullptr ? std::optional<std::string_view>(*literal) : std::nullopt;
}

Template read_required_text(const DocField& field, TemplateReader& templates) {
  const std::size_t errors_before = field.problems().errors();
  Template text = templates.text(field, SecretUse::kRefused);
  if (field.problems().errors() == errors_before && trim(field.node().text).empty()) field.error("is empty");
  return text;
}

SleepDef read_sleep(const DocField& field, TemplateReader& templates) {
  SleepDef sleep{read_required_text(field, templates)};
  if (const auto text = fixed_text(sleep.length); text && !parse_duration(*text) && !parse_timestamp(*text))
    field.error("must be a duration, like 90s or 3d, or a time with its zone, like 2026-03-01T09:00:00Z");
  return sleep;
}

void read_wait_timeout(DocSection& section, TemplateReader& templates, bool may_skip, WaitDef& wait) {
  if (const auto timeout = section.take_unless_null("timeout")) {
    wait.timeout = read_required_text(*timeout, templates);
    if (fixed_text(*wait.timeout)) timeout->timeout();
  }
  if (const auto action = section.take_if(may_skip, "on_timeout", "tasks that only wait or ask"))
    wait.skips_on_timeout = action->one_of(names("fail", "skip")) == 1U;
}

Template read_signal_name(const DocField& field, TemplateReader& templates) {
  Template name = read_required_text(field, templates);
  const auto text = fixed_text(name);
  if (const std::string fault = text ? check_id(*text) : ""; !fault.empty())
    field.error("is not a valid name for a signal: " + fault);
  return name;
}

WaitDef read_signal_wait(const DocField& field, TemplateReader& templates, bool may_skip) {
  if (field.node().is_scalar()) return {SignalDef{read_signal_name(field, templates)}};
  WaitDef wait{SignalDef()};
  auto& signal = std::get<SignalDef>(wait.what);
  DocSection section(field);
  if (const auto name = section.require("signal")) signal.name = read_signal_name(*name, templates);
  if (const auto key = section.take("key")) signal.key = read_required_text(*key, templates);
  read_wait_timeout(section, templates, may_skip, wait);
  section.finish();
  return wait;
}

WaitDef read_question(const DocField& field, TemplateReader& templates, bool may_skip) {
  if (field.node().is_scalar()) return {QuestionDef{read_required_text(field, templates)}};
  WaitDef wait{QuestionDef()};
  auto& question = std::get<QuestionDef>(wait.what);
  DocSection section(field);
  if (const auto text = section.require("question")) question.text = read_required_text(*text, templates);
  if (const auto schema = section.take_unless_null("schema")) {
    read_schema(*schema);
    question.schema = schema->value();
  }
  read_wait_timeout(section, templates, may_skip, wait);
  section.finish();
  return wait;
}

ChildDef read_child(const DocField& field, DocSection& section, TemplateReader& templates) {
  const std::optional<std::string_view> id = field.text();
  ChildDef child{std::string(id.value_or(""))};
  if (const std::string fault = id ? check_id(*id) : ""; !fault.empty())
    field.error("must be the id of a DAG, which is its file's name without the ending: " + fault);
  const auto params = section.take_unless_null("params");
  if (!params) return child;
  child.params = templates.value(*params, SecretUse::kRefused);
  const auto* text = std::get_if<Template>(&child.params->content);
  if (!params->is(DocKind::kMap) && (text == nullptr || text->sole_expression() == nullptr))
    params->error("must be a map of the DAG's params, or one {{ }} that gives such a map");
  return child;
}

}  // namespace

bool is_wait_key(std::string_view key) {
  return key == "sleep" || key == "wait_for" || key == "ask" || key == "dag";
}

std::optional<DocField> take_callback(const DocField& entry, DocSection& section) {
  const auto is_there = [&](std::string_view key) { return entry.node().member(key) != nullptr; };
  return std::ranges::any_of(names("command", "shell", "http"), is_there) ? section.take("wait_for")
                                                                          : std::nullopt;
}

WaitDef read_wait(const DocField& field, DocSection& section, TemplateReader& templates, WaitOwner owner) {
  if (field.name() == "sleep") return {read_sleep(field, templates)};
  if (field.name() == "dag") return {read_child(field, section, templates)};
  return (field.name() == "ask" ? read_question : read_signal_wait)(field, templates,
                                                                    owner == WaitOwner::kTask);
}

WaitDef read_callback(const DocField& field, TemplateReader& templates) {
  WaitDef wait = read_signal_wait(field, templates, false);
  wait.is_callback = true;
  return wait;
}

std::vector<std::string> read_approvers(const DocField& field) {
  const std::vector<DocField> listed = field.one_or_more();
  std::vector<std::string> approvers;
  if (listed.size() > Limits::kApprovers || (listed.empty() && !field.is(DocKind::kNull))) {
    field.error(
        fmt::format("must list 1 to {} names; leave it out to let any approver answer", Limits::kApprovers));
    return approvers;
  }
  for (const DocField& approver : listed) {
    const std::optional<std::string_view> name = approver.text();
    const std::string fault = name ? check_id(*name) : "";
    if (!fault.empty()) approver.error(fmt::format("is not the name of a token or a user: {}", fault));
    if (name && fault.empty()) approvers.emplace_back(*name);
  }
  return approvers;
}

}  // namespace perdure
