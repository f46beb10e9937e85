#include "scheduler/services/maintenance/retention.hpp"

#include <algorithm>

namespace perdure {
namespace {

// A round that purges anything rewrites some files, so runs wait for one by a share of their retention.
Duration pause_between_rounds(Duration length) {
  return std::clamp<Duration>(length / 20, std::chrono::seconds(1), std::chrono::days(1));
}

}  // namespace

void Retention::keep_time(Purger::Done report) {
  report_ = std::move(report);
  sweep();
}

std::optional<Duration> Retention::length_of(std::string_view dag) const {
  const Json meta = lengths_.get(dag);
  return meta.is_int64() && meta.get_int64() > 0 ? std::optional(Duration(meta.get_int64())) : std::nullopt;
}

void Retention::set_dag(const Dag& dag) {
  lengths_.set(dag.id, dag.retention ? Json(dag.retention->count()) : Json());
  if (dag.retention) plan_round_for(*dag.retention);
}

std::function<void()> Retention::on_decided(const Run& run, std::span<const Record> records,
                                            std::uint64_t /*sequence*/) {
  for (const Record& record : records) {
    const auto* adopted = std::get_if<DefinitionAdopted>(std::get_if<StateRecord>(&record.body));
    if (adopted == nullptr || run.origin.driver != Driver::kDag ||
        adopted->dag->retention == length_of(adopted->dag->id))
      continue;
    if (!is_in_folder_(adopted->dag->id)) set_dag(*adopted->dag);
  }
  return {};
}

std::vector<PurgeSweep> Retention::sweeps(const std::optional<std::string>& dag,
                                          const std::vector<RunState>& states) const {
  std::vector<PurgeSweep> all;
  for (const std::string& id : dag ? std::vector{*dag} : lengths_.names()) {
    if (const auto length = length_of(id))
      all.push_back(sweep_of(id, states, runtime_.loop().now() - *length));
  }
  return all;
}

void Retention::plan_round_for(Duration length) {
  const Duration pause = pause_between_rounds(length);
  const SteadyTime due = runtime_.loop().steady_now() + pause;
  if (!report_ || is_sweeping_ || (next_round_ && *next_round_ <= due)) return;
  next_round_ = due;
  timer_.start(pause, [this] { sweep(); });
}

void Retention::sweep() {
  if (runtime_.draining()) return;
  is_sweeping_ = true;
  next_round_.reset();
  purger_.start({.sweeps = sweeps(std::nullopt, {}), .cause = PurgeCause::kRetention},
                [this](const Result<PurgeReport>& report) {
                  is_sweeping_ = false;
                  if (!runtime_.draining()) report_(report);
                  for (const std::string& id : lengths_.names()) {
                    if (const auto length = length_of(id)) plan_round_for(*length);
                  }
                });
}

}  // namespace perdure
