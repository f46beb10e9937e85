#include "scheduler/services/jobs/children.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/commands/child_files.hpp"
#include "scheduler/services/jobs/wait_records.hpp"
#include "scheduler/views/run_owner.hpp"

namespace perdure {
namespace {

constexpr const char* kChildJob = "child";
// Of one DAG. Further children are started as these end or wait, so that a `for_each` cannot fill the queue.
constexpr std::size_t kUnfinishedChildren = 1000;

std::string child_subject(std::string_view child, std::string_view parent) {
  return fmt::format("{} {}", child, parent);
}

bool is_gone(const Error& error) { return error.type == errors::kNotFound || error.type == errors::kPurged; }

std::string actor_of_run(std::string_view run_id) { return fmt::format("run {}", run_id); }

}  // namespace

std::string child_job_row(const Run& child) {
  return job_row(kChildJob, child_subject(child.id, child.origin.parent->run_id));
}

Children::Children(Runtime& runtime, const HostMode& mode, RequestReads& reads, Catalog& catalog, Jobs& jobs,
                   Turns& turns)
    : runtime_(runtime), mode_(mode), reads_(reads), catalog_(catalog), jobs_(jobs) {
  jobs_.handle(kChildJob, [this, &turns](const std::string& subject, const JobDone& done) {
    const std::string child = subject.substr(0, subject.find(' '));
    turns.take("child/" + child, [this, child, parent = subject.substr(child.size() + 1),
                                  done](const std::function<void()>& end_turn) {
      read_parent(std::make_shared<Pair>(Pair{child, parent, [done, end_turn](const JobResult& result) {
                                                end_turn();
                                                done(result);
                                              }}));
    });
  });
}

// What is in memory may be ahead of the disk, but whatever is decided from it here is committed later.
template <class Look, class Then>
void Children::look_at(const std::string& run_id, Look look, Then then) {
  using Seen = Result<std::invoke_result_t<Look&, const Run&>>;
  if (const LiveRun* live = runtime_.loaded(run_id)) return then(Seen(look(live->run)));
  reads_.request_about(
      run_id, [look](RunCopy& copy, RunReader& /*reader*/) { return Seen(look(copy.run())); }, then);
}

void Children::read_parent(const PairPtr& pair) {
  look_at(
      pair->parent, [child = pair->child](const Run& parent) { return request_for_child(parent, child); },
      [this, pair](const Result<std::optional<ChildRequest>>& request) {
        if (!request && !is_gone(request.error()))
          return pair->done({JobResult::Kind::kFailed, request.error().message});
        if (!request || !*request) return pair->done({});
        pair->request = std::make_shared<const ChildRequest>(**request);
        read_child(pair);
      });
}

void Children::read_child(const PairPtr& pair) {
  struct Seen {
    Result<ChildAction> action;
    ChildReport report;
    bool has_ended = false;
  };
  const auto look = [request = pair->request](const Run& child) {
    Seen seen{action_for(child, *request), {}, child.ending.has_value()};
    if (seen.action && *seen.action == ChildAction::kNone) seen.report = report_of(child);
    return seen;
  };
  look_at(pair->child, look, [this, pair](const Result<Seen>& seen) {
    if (!seen) return take_absence(pair, seen.error());
    if (!seen->action) return report_failure(pair, ChildReport::Kind::kRefused, seen->action.error());
    if (*seen->action != ChildAction::kNone) return command_child(pair, *seen->action);
    // Only a daemon finds unfinished runs by itself.
    if (runtime_.keeps_time() || seen->has_ended || pair->request->wish == ChildRequest::Wish::kNone ||
        is_driven_here(runtime_, pair->child) || std::exchange(pair->has_driven, true))
      return report(pair, seen->report);
    const auto go_on = [this, pair](const auto& /*outcome*/) { read_child(pair); };
    jobs_.execute({pair->child, {}, JoinParentCommand()}, go_on, go_on);
  });
}

void Children::take_absence(const PairPtr& pair, const Error& error) {
  if (!is_gone(error)) return pair->done({JobResult::Kind::kFailed, error.message});
  if (error.type == errors::kPurged) return report_failure(pair, ChildReport::Kind::kFailed, error);
  switch (pair->request->wish) {
    case ChildRequest::Wish::kRun:
      if (pair->request->child.undoes.empty()) return find_dag(pair);
      return report(pair, report_of_nothing_to_undo(*pair->request));
    case ChildRequest::Wish::kStop:
      return report_failure(pair, ChildReport::Kind::kNotStarted,
                            {errors::kChildRun, "it was stopped before it began"});
    case ChildRequest::Wish::kNone: return pair->done({});
  }
}

void Children::command_child(const PairPtr& pair, ChildAction action) {
  const ParentJoined& joined = pair->request->link.joined;
  RunCommand command{pair->child, actor_of_run(pair->parent), JoinParentCommand{joined}};
  if (action == ChildAction::kStop)
    command.action = LeaveParentCommand{{joined.wait, pair->request->has_time_for_checks}};
  if (action == ChildAction::kUndo)
    command.action = UndoCommand{{.stops_run = true, .is_from_parent = true}, joined};
  if (action == ChildAction::kRetry || action == ChildAction::kClear)
    command.action = ReopenCommand{.is_clear = action == ChildAction::kClear, .joins = joined};
  jobs_.execute(std::move(command), pair->done, [this, pair](const Result<CommandOutcome>& outcome) {
    if (!outcome) return report_failure(pair, ChildReport::Kind::kRefused, outcome.error());
    read_parent(pair);
  });
}

// A parent from the daemon's folder calls that folder's DAGs. Any other looks beside its own file first.
void Children::find_dag(const PairPtr& pair) {
  const ChildRequest& request = *pair->request;
  if (runtime_.keeps_time() && catalog_.dag_of(request.parent_file) != nullptr)
    return start(pair, catalog_.find(request.child.dag), true);
  const auto read = [file = request.parent_file, id = request.child.dag](RunReader& /*reader*/) {
    return find_dag_beside(file, id);
  };
  reads_.request(request.parent_file, read, [this, pair](const Result<std::shared_ptr<const Dag>>& beside) {
    if (beside || beside.error().type != errors::kNotFound) return start(pair, beside, false);
    const Result<std::shared_ptr<const Dag>> served = catalog_.find(pair->request->child.dag);
    start(pair, served || served.error().type != errors::kNotFound ? served : beside, true);
  });
}

void Children::start(const PairPtr& pair, const Result<std::shared_ptr<const Dag>>& dag,
                     bool is_from_folder) {
  if (!dag) return report_failure(pair, ChildReport::Kind::kNotStarted, dag.error());
  StartCommand start{.dag = *dag,
                     .params = pair->request->child.params,
                     .is_from_folder = is_from_folder,
                     .parent = pair->request};
  runtime_.ownership().count_unfinished(
      (*dag)->id, [this, pair, start](const Result<Ownership::Count>& unfinished) {
        if (!unfinished) return pair->done({JobResult::Kind::kFailed, unfinished.error().message});
        // The runs that would fill the room may be the very ones that wait for it.
        const bool is_recursion =
            std::ranges::count(pair->request->link.ancestors, start.dag->id, &Ancestor::dag) > 0;
        if (!is_recursion && (*unfinished)() >= std::min(kUnfinishedChildren, (mode_.queue_size + 1) / 2))
          return pair->done({JobResult::Kind::kNoRoom, start.dag->id});
        jobs_.execute(
            {pair->child, actor_of_run(pair->parent), start}, pair->done,
            [this, pair](const Result<CommandOutcome>& outcome) {
              if (!outcome) return report_failure(pair, ChildReport::Kind::kNotStarted, outcome.error());
              pair->done(
                  {});  // The parent takes a new child to be in progress, and any change brings another job.
            });
      });
}

void Children::report_failure(const PairPtr& pair, ChildReport::Kind kind, const Error& error) {
  const bool is_new = kind == ChildReport::Kind::kNotStarted;
  const std::string message =
      is_new ? fmt::format("no run of {} was started: {}", pair->request->child.dag, error.message)
             : error.message;
  report(pair, {.child = pair->child,
                .wait = pair->request->link.joined.wait,
                .kind = kind,
                .failure = permanent(
                    {error.type == errors::kLimitExceeded ? error.type : errors::kChildRun, message})});
}

void Children::report(const PairPtr& pair, ChildReport report) {
  const auto told = std::make_shared<const ChildReport>(std::move(report));
  look_at(
      pair->parent, [told](const Run& parent) { return is_news(parent, *told); },
      [this, pair, told](const Result<bool>& is_new) {
        if (is_new && !*is_new) return pair->done({});
        jobs_.execute({pair->parent, {}, ChildReportCommand{*told}}, pair->done,
                      [pair](const Result<CommandOutcome>& /*outcome*/) { pair->done({}); });
      });
}

void Children::on_loaded(const Run& run) {
  if (run.origin.parent) reported_[run.id] = report_kind_of(run);
}

// Only a daemon looks for the jobs that a dead process left.
void Children::on_driven(const Run& run) {
  if (runtime_.keeps_time()) return;
  for (const auto& [child, link] : run.children) {
    const std::optional<WaitEnd>& end = run.event_wait(link.wait).end;
    if (!end || end == WaitEnd::kWithdrawn) jobs_.request(kChildJob, child_subject(child, run.id));
  }
}

std::function<void()> Children::on_decided(const Run& run, std::span<const Record> records,
                                           std::uint64_t /*sequence*/) {
  for (const EventWait* wait : waits_moved_by(run, records)) {
    if (!wait->began.child.empty() && (!wait->end || wait->end == WaitEnd::kWithdrawn))
      jobs_.request(kChildJob, child_subject(wait->began.child, run.id));
  }
  if (!run.origin.parent) return {};
  const ChildReport::Kind kind = report_kind_of(run);
  // A person may run one of its own children again after it has ended, and no later report would tell of
  // that.
  const bool has_used_more = kind != ChildReport::Kind::kInProgress && has_record<ChildUsage>(records);
  if (std::exchange(reported_[run.id], kind) != kind || has_record<RunEnded>(records) || has_used_more)
    jobs_.request(kChildJob, child_subject(run.id, run.origin.parent->run_id));
  return {};
}

}  // namespace perdure
