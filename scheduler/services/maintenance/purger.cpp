#include "scheduler/services/maintenance/purger.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/runtime/lone_record.hpp"

namespace perdure {
namespace {

std::size_t weight_of(const PurgePlan& plan) {
  std::size_t weight = plan.keys.size();
  for (const PurgeRemoval& removal : plan.removals) weight += removal.weight;
  return weight;
}

void report_run(PurgeReport& report, const std::string& run_id, const Result<void>& outcome) {
  if (outcome) {
    if (++report.purged <= Limits::kLargestPage) report.purged_runs.push_back(run_id);
  } else if (outcome.error().type != errors::kPurged && ++report.refused <= Limits::kLargestPage) {
    report.refused_runs.emplace_back(run_id, outcome.error());
  }
}

}  // namespace

void Purger::start(PurgeOrder order, Done done) {
  const auto job = std::make_shared<Job>(Job{std::move(order), std::move(done)});
  std::erase_if(jobs_, [](const std::weak_ptr<Job>& each) { return each.expired(); });
  jobs_.push_back(job);
  if (!job->order.run_id) {
    plan_page(job);
    return;
  }
  lane_.submit([this, job](RunReader& reader) {
    std::vector<PurgePlan> plans;
    plans.push_back(plan_purge(reader, *job->order.run_id));
    return [this, job, plans = std::move(plans)]() mutable { lock_page(job, std::move(plans)); };
  });
}

void Purger::plan_page(const JobPtr& job) {
  std::vector<PurgeSweep>& sweeps = job->order.sweeps;
  while (!sweeps.empty() && sweeps.back().filter.limit == 0) sweeps.pop_back();
  if (runtime_.draining()) {
    job->done(Error{errors::kConflict, fmt::format("stopped by a signal after {} runs; purge again to finish",
                                                   job->report.purged)});
  } else if (!job->order.of_session.empty()) {
    lane_.submit([this, job](RunReader& reader) {
      constexpr std::size_t kRunsAtOnce = 128;
      std::vector<PurgePlan> plans;
      for (auto& runs = job->order.of_session; !runs.empty() && plans.size() < kRunsAtOnce; runs.pop_back())
        plans.push_back(plan_purge_for_session(reader, runs.back()));
      return [this, job, plans = std::move(plans)]() mutable { lock_page(job, std::move(plans)); };
    });
  } else if (sweeps.empty()) {
    reclaim(job);
  } else {
    lane_.submit([this, job, &store = runtime_.store()](RunReader& reader) {
      return [this, job, plans = plan_next_page(store, reader, job->order.sweeps.back())]() mutable {
        lock_page(job, std::move(plans));
      };
    });
  }
}

void Purger::lock_page(const JobPtr& job, Result<std::vector<PurgePlan>> plans) {
  if (!plans) {
    job->done(plans.error());
    return;
  }
  for (PurgePlan& plan : *plans) {
    job->unchanged.insert(plan.run_id);
    job->page.push_back({std::move(plan)});
  }
  const auto unlocked = std::make_shared<std::size_t>(job->page.size() + 1);
  lane_.begin();
  const auto check_once_locked = [this, job, unlocked] {
    if (--*unlocked > 0) return;
    lane_.submit([this, job, &store = runtime_.store()](RunReader& reader) {
      for (Candidate& candidate : job->page) complete_plan(store, reader, candidate.plan);
      return [this, job] { commit_page(job); };
    });
    lane_.finish();
  };
  for (Candidate& candidate : job->page) lock_run(job, candidate, check_once_locked);
  check_once_locked();
}

void Purger::lock_run(const JobPtr& job, Candidate& candidate, std::function<void()> done) {
  if (candidate.plan.refusal || job->order.dry_run) return done();
  runtime_.ownership().reserve(candidate.plan.run_id, [this, job, &candidate,
                                                       done = std::move(done)](Result<LockPtr> lock) {
    if (lock) {
      candidate.lock = *std::move(lock);
    } else {
      candidate.plan.refusal = lock.error();
    }
    if (!job->order.run_id) return done();
    runtime_.coordinator().lock(outbox_lock(candidate.plan.run_id), [&candidate, done](LockPtr of_outbox) {
      candidate.outbox_lock = std::move(of_outbox);
      done();
    });
  });
}

// All that one job of the loop writes is one commit.
void Purger::commit_page(const JobPtr& job) {
  for (std::size_t room = kPurgeWritesPerCommit; !job->page.empty(); job->page.pop_front()) {
    Candidate& candidate = job->page.front();
    PurgePlan& plan = candidate.plan;
    const Result<void> free = check_still_free(*job, candidate);
    if (free && !job->order.dry_run) {
      const std::size_t weight = weight_of(plan);
      if (weight >= room) {
        if (room == kPurgeWritesPerCommit) write_some(plan, room);
        // The lane waits for this commit, and keeps the process from exiting meanwhile.
        lane_.submit([this, job](RunReader&) { return [this, job] { commit_page(job); }; });
        return;
      }
      room -= weight + 1;
      write_some(plan, weight);
      write_last_record(job->order, plan);
    }
    report_run(job->report, plan.run_id, free);
    job->unchanged.erase(plan.run_id);
  }
  plan_page(job);
}

Result<void> Purger::check_still_free(const Job& job, const Candidate& candidate) const {
  const PurgePlan& plan = candidate.plan;
  if (plan.refusal) return *plan.refusal;
  if (runtime_.is_in_use(plan.run_id) || !job.unchanged.contains(plan.run_id))
    return being_changed(plan.run_id);
  // It has ended, so it need not be offered to the daemons.
  if (candidate.lock) candidate.lock->drop_on_release();
  if (std::ranges::count(plan.notifications, NotificationState::kPending, &Notification::state) == 0)
    return {};
  if (!job.order.run_id) {
    return Error{
        errors::kConflict,
        fmt::format("run {0} has a notification that has not arrived yet; `perdure purge {0}` drops it",
                    plan.run_id)};
  }
  if (job.order.dry_run || candidate.outbox_lock) return {};
  return Error{errors::kConflict,
               fmt::format("a notification of run {} is being sent; try again in a moment", plan.run_id)};
}

void Purger::write_some(PurgePlan& plan, std::size_t room) {
  for (; room > 0 && !plan.keys.empty(); --room, plan.keys.pop_back())
    runtime_.keys().keep_after_purge(plan.keys.back());
  for (; !plan.removals.empty() && plan.removals.back().weight <= room; plan.removals.pop_back()) {
    room -= plan.removals.back().weight;
    for (Write& write : plan.removals.back().writes) runtime_.write(std::move(write));
  }
}

void Purger::write_last_record(const PurgeOrder& order, PurgePlan& plan) {
  notifier_.forget(plan.notifications);
  timers_.forget(plan.run_id);
  const Timestamp now = runtime_.loop().now();
  const RunSummary& summary = plan.run.summary;
  Append last = append_lone_record(plan.run.head, as_purged(summary, now),
                                   RunPurged{order.cause, summary.state}, now, order.actor);
  last.purged_metadata = std::move(plan.metadata_rows);
  runtime_.purge(std::move(last));
  note_change(plan.run_id);
}

void Purger::reclaim(const JobPtr& job) {
  if (job->order.dry_run) {
    job->done(job->report);
    return;
  }
  lane_.submit([job, &store = runtime_.store()](RunReader&) {
    return [job, reclaimed = store.reclaim()] {
      job->done(reclaimed ? Result<PurgeReport>(job->report)
                          : Error{reclaimed.error().type,
                                  "purged content is still in the files, until a purge succeeds: " +
                                      reclaimed.error().message});
    };
  });
}

std::function<void()> Purger::on_decided(const Run& run, std::span<const Record> records,
                                         std::uint64_t /*sequence*/) {
  if (!records.empty()) note_change(run.id);
  return {};
}

void Purger::note_change(const std::string& run_id) {
  for (const std::weak_ptr<Job>& each : jobs_) {
    if (const JobPtr job = each.lock()) job->unchanged.erase(run_id);
  }
}

}  // namespace perdure
