#include "scheduler/services/usage_book.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/state/task_scope.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

constexpr std::string_view kUsagePrefix = "usage/";
constexpr std::array kStoredCounts{std::pair("model_calls", &Usage::model_calls),
                                   std::pair("input_tokens", &Usage::input_tokens),
                                   std::pair("output_tokens", &Usage::output_tokens),
                                   std::pair("cached_tokens", &Usage::cached_tokens),
                                   std::pair("cache_write_tokens", &Usage::cache_write_tokens),
                                   std::pair("cost", &Usage::cost)};

// The built-in agent's step has the model's id in its file, and a process's has the name that it asked for.
std::string model_name_of(const Run& run, const Task& task, const StepBegan& step) {
  const auto model = step.external ? task.dag().models.end() : task.dag().models.find(step.name);
  if (model == task.dag().models.end()) return step.name;
  const Result<std::string> name = model->second.name.render(TaskScope::of_inputs(run, task));
  return name ? abbreviate(*name, Limits::kNameBytes) : step.name;
}

}  // namespace

std::function<void()> UsageBook::on_decided(const Run& run, std::span<const Record> records,
                                            std::uint64_t /*sequence*/) {
  for (const Record& record : records) {
    const auto* finished = std::get_if<StepFinished>(std::get_if<StepRecord>(&record.body));
    if (finished == nullptr || finished->usage == Usage()) continue;
    const Task& task = run.task(record.task);
    add({format_date(record.time), run.origin.dag,
         model_name_of(run, task, task.steps->step(finished->step).began)},
        finished->usage);
  }
  return {};
}

void UsageBook::add(const UsageKey& key, const Usage& usage) {
  totals_[{"", key.dag, key.model}] += usage;
  if (!rows_.empty() && rows_.begin()->first.day != key.day) rows_.clear();
  Row& row = rows_[key];
  if (row.name.empty()) row.name = fmt::format("{}{}/{}", kUsagePrefix, key.day, random_hex(12));
  row.usage += usage;
  JsonObject value{{"dag", key.dag}, {"model", key.model}};
  for (const auto& [name, count] : kStoredCounts) value[name] = row.usage.*count;
  std::string text = to_json(std::move(value));
  runtime_.write(SetMetadata{row.name, std::exchange(row.stored, text), text});
}

Result<UsageTable> read_usage(const Store& store, const std::string& first_day) {
  UsageTable table;
  for (std::string from = first_day;;) {
    PERDURE_ASSIGN(const auto page, store.metadata_from(kUsagePrefix, from, Limits::kLargestPage));
    for (const auto& [name, text] : page) {
      const auto value = parse_json(text);
      if (!value)
        return Error{errors::kStore,
                     fmt::format("the stored value {} cannot be read: {}", name, value.error().message)};
      Usage usage;
      boost::json::error_code ignored;
      for (const auto& [key, count] : kStoredCounts) {
        if (const Json* given = json_member(*value, key))
          usage.*count = given->to_number<std::uint64_t>(ignored);
      }
      from = name.substr(kUsagePrefix.size()) + '\0';
      table[{from.substr(0, from.find('/')), std::string(json_text(*value, "dag")),
             std::string(json_text(*value, "model"))}] += usage;
    }
    if (page.size() < Limits::kLargestPage) return table;
  }
}

}  // namespace perdure
