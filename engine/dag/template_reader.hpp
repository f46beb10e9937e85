#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/dag/draft.hpp"

namespace perdure {

// Secrets may stand only in what leaves the process without being recorded.
enum class SecretUse : std::uint8_t { kRefused, kAllowed };

// Parses the templates and conditions of one model, tool, agent or task, and checks every name they read.
class TemplateReader {
 public:
  // Mentions of tasks and of `item` go to `reads`. `parameters` is the schema of `args`, or null outside a
  // tool.
  TemplateReader(DagDraft& draft, TemplateReads& reads, const Json* parameters = nullptr)
      : draft_(draft), reads_(reads), parameters_(parameters) {}

  // A reader for the same owner that also knows these names, such as `event`. They must outlive it.
  TemplateReader with_names(std::span<const std::string_view> more) const;
  // One for what comes before any run, which knows only `env` and these names. They have these members, or
  // with none given, any.
  TemplateReader for_trigger(std::span<const std::string_view> roots,
                             std::span<const std::string_view> members) const;
  // One for a `check` or an `undo`, which knows these names, and `args` even in a task. `reply` has these
  // members.
  TemplateReader for_remedy(std::span<const std::string_view> more,
                            std::span<const std::string_view> of_reply = {}) const;

  // What a command gets on its standard input and a request as its body, unless it says otherwise:
  // "arguments" or "event". Empty for a task.
  std::string_view payload() const;

  // As find_template(), with the names of a check or an undo too.
  std::optional<std::size_t> find_own_template(std::string_view text) const;

  // An empty template if the field is wrong.
  Template text(const DocField& field, SecretUse secrets);
  ValueTemplate value(const DocField& field, SecretUse secrets);
  // An expression, bare or wrapped in {{ }}, or a boolean.
  std::optional<Expression> condition(const DocField& field);

 private:
  // Refuses text in the field, at any depth, that is an expression without its {{ }}.
  void refuse_bare_expressions(const DocField& field) const;
  bool has_value(const Reference& reference) const;
  void check(const DocField& field, const Reference& reference, SecretUse secrets);
  // Each returns what is wrong with the reference, as the end of a sentence, or "".
  std::string check_param(const Reference& reference);
  std::string check_run(const Reference& reference);
  std::string check_task(const Reference& reference, const DocField& field);
  std::string check_argument(const Reference& reference);
  std::string check_own_name(const Reference& reference);
  std::string check_in_trigger(const Reference& reference);
  std::string check_setting(const Reference& reference, const DocField& field);
  std::string check_secret(const Reference& reference, SecretUse secrets);

  DagDraft& draft_;
  TemplateReads& reads_;
  const Json* parameters_;
  std::span<const std::string_view> names_;
  std::span<const std::string_view> members_;
  bool is_for_trigger_ = false;
  bool is_for_remedy_ = false;
};

// For text that takes no templates: the offset of the first {{ }} that reads one of Perdure's names. Other
// braces, such as those of awk or of Go templates, do not count. Nor does `env` in what a run stored, which
// may be older than that name.
std::optional<std::size_t> find_template(std::string_view text, bool is_stored = false,
                                         std::span<const std::string_view> more = {});

}  // namespace perdure
