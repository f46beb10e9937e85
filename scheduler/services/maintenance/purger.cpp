#include "scheduler/services/maintenance/purger.hpp"

#include <fmt/core.h>

#include "scheduler/runtime/lone_record.hpp"

namespace perdure {
namespace {

// Present from a purge's commit until the files have been rewritten.
constexpr const char* kUnreclaimedCell = "purge/unreclaimed";

}  // namespace

void Purger::start(PurgeOrder order, Done done) {
  const auto job = std::make_shared<Job>(Job{std::move(order), std::move(done)});
  if (!job->order.run_id) {
    go_on(job);
    return;
  }
  lane_.submit([this, job, id = *job->order.run_id](RunReader& reader) {
    return [this, job, plan = plan_purge(reader, id)] { take_plans(job, std::vector{plan}); };
  });
}

void Purger::go_on(const std::shared_ptr<Job>& job) {
  std::vector<PurgeSweep>& sweeps = job->order.sweeps;
  while (!sweeps.empty() && sweeps.back().filter.limit == 0) sweeps.pop_back();
  if (runtime_.draining()) {
    job->done(Error{errors::kConflict, fmt::format("stopped by a signal after {} runs; purge again to finish",
                                                   job->report.purged)});
  } else if (sweeps.empty()) {
    reclaim(job);
  } else {
    lane_.submit([this, job, &store = runtime_.store()](RunReader& reader) {
      return [this, job, plans = plan_next_page(store, reader, job->order.sweeps.back())] {
        take_plans(job, plans);
      };
    });
  }
}

void Purger::take_plans(const std::shared_ptr<Job>& job, const Result<std::vector<PurgePlan>>& plans) {
  if (!plans) {
    job->done(plans.error());
    return;
  }
  PurgeReport& report = job->report;
  for (const PurgePlan& plan : *plans) {
    std::vector<HoldPtr> holds;
    if (const Result<void> free = check_still_free(job->order, plan, holds); !free) {
      if (free.error().type != errors::kPurged && ++report.refused <= Limits::kLargestPage)
        report.refused_runs.emplace_back(plan.run_id, free.error());
      continue;
    }
    if (++report.purged <= Limits::kLargestPage) report.purged_runs.push_back(plan.run_id);
    if (job->order.dry_run) continue;
    // Half a purge must not be committed.
    if (const Result<void> purged = carry_out(job->order, plan); !purged) runtime_.fail(purged.error());
  }
  go_on(job);
}

Result<void> Purger::check_still_free(const PurgeOrder& order, const PurgePlan& plan,
                                      std::vector<HoldPtr>& holds) const {
  if (plan.refusal) return *plan.refusal;
  if (!order.dry_run) {
    PERDURE_ASSIGN(holds.emplace_back(), runtime_.reserve(plan.run_id));
  }
  PERDURE_ASSIGN(const StoredRun now, runtime_.reader().find_whole(plan.run_id));
  if (runtime_.is_in_use(plan.run_id) || now.head != plan.run.head) {
    return Error{errors::kConflict,
                 fmt::format("run {} is being changed; try again in a moment", plan.run_id)};
  }
  PERDURE_ASSIGN(const bool has_pending, notifier_.has_pending(plan.run_id));
  // It has ended, so it need not be offered to the daemons.
  if (!holds.empty() && holds.front()) holds.front()->ending.change = SetHold::Change::kDrop;
  if (!has_pending || (order.run_id && order.dry_run)) return {};
  if (order.run_id) {
    if (std::optional<HoldPtr> held = notifier_.hold(plan.run_id)) {
      holds.push_back(*std::move(held));
      return {};
    }
    return Error{errors::kConflict,
                 fmt::format("a notification of run {} is being sent; try again in a moment", plan.run_id)};
  }
  return Error{
      errors::kConflict,
      fmt::format("run {0} has a notification that has not arrived yet; `perdure purge {0}` drops it",
                  plan.run_id)};
}

// The append comes last: an error before it leaves the keys taken and the run whole.
Result<void> Purger::carry_out(const PurgeOrder& order, const PurgePlan& plan) {
  PERDURE_TRY(runtime_.cells().edit(kUnreclaimedCell, [](const Json&) { return Json(true); }));
  for (const KeptKey& key : plan.keys) PERDURE_TRY(runtime_.keys().keep_after_purge(key));
  PERDURE_TRY(notifier_.forget(plan.run_id));
  PERDURE_TRY(expiries_.forget(plan.run_id));
  const Timestamp now = runtime_.loop().now();
  const RunSummary& summary = plan.run.summary;
  runtime_.purge(append_lone_record(plan.run.head, as_purged(summary, now),
                                    RunPurged{order.cause, summary.state}, now, order.actor));
  ++purges_;
  return {};
}

void Purger::reclaim(const std::shared_ptr<Job>& job) {
  const Result<Json> unreclaimed = runtime_.cells().get(kUnreclaimedCell);
  if (!unreclaimed || unreclaimed->is_null() || job->order.dry_run) {
    job->done(unreclaimed ? Result<PurgeReport>(job->report) : unreclaimed.error());
    return;
  }
  lane_.submit([this, job, covered = purges_, &store = runtime_.store()](RunReader&) {
    return [this, job, covered, reclaimed = store.reclaim()]() mutable {
      if (reclaimed && covered == purges_)
        reclaimed = runtime_.cells().edit(kUnreclaimedCell, [](const Json&) { return Json(); });
      job->done(reclaimed ? Result<PurgeReport>(job->report)
                          : Error{reclaimed.error().type,
                                  "purged content is still in the files, until a purge succeeds: " +
                                      reclaimed.error().message});
    };
  });
}

}  // namespace perdure
