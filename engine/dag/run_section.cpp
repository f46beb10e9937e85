// What a file says of its runs as wholes: their limits, their key, their output and their undoing.

#include <fmt/core.h>

#include "engine/dag/section.hpp"
#include "engine/dag/template_reader.hpp"

namespace perdure {
namespace {

ConcurrencyDef read_concurrency(DagDraft& draft, const DocField& field) {
  ConcurrencyDef concurrency;
  TemplateReads reads;
  TemplateReader templates(draft, reads);
  DocSection section(field);
  const auto key = section.require("key");
  if (key) concurrency.key = templates.text(*key, SecretUse::kRefused);
  if (key && (reads.item || !reads.tasks.empty()))
    key->error("is needed before any task runs, so it can read only params, run and env");
  if (const auto limit = section.take("limit"))
    concurrency.limit = limit->whole_number(1, Limits::kConcurrencyLimit).value_or(1);
  section.finish();
  return concurrency;
}

void read_run_output(DagDraft& draft, const DocField& field) {
  TemplateReads reads;
  draft.dag.output = TemplateReader(draft, reads).value(field, SecretUse::kRefused);
  if (reads.item) field.error(R"(belongs to the whole run, so it cannot read item)");
  for (const TaskMention& read : reads.tasks) draft.dag.output_reads.push_back(draft.dag.tasks[read.task].id);
}

}  // namespace

void read_run_settings(DagDraft& draft, DocSection& top) {
  constexpr unsigned kMostActive = 1'000'000;
  Dag& dag = draft.dag;
  if (const auto runs = top.take_unless_null("max_active_runs"))
    dag.max_active_runs = runs->whole_number(1, kMostActive);
  if (const auto tasks = top.take_unless_null("max_active_tasks"))
    dag.max_active_tasks = tasks->whole_number(1, kMostActive);
  if (const auto timeout = top.take_unless_null("timeout")) dag.timeout = timeout->timeout();
  if (const auto concurrency = top.take_unless_null("concurrency"))
    dag.concurrency = read_concurrency(draft, *concurrency);
  if (const auto on_failure = top.take_unless_null("on_failure"))
    dag.undoes_on_failure = on_failure->one_of(names("undo")).has_value();
  if (const auto output = top.take_unless_null("output")) read_run_output(draft, *output);
}

}  // namespace perdure
