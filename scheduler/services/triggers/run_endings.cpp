#include "scheduler/services/triggers/run_endings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "engine/base/text.hpp"
#include "scheduler/runtime/run_summary.hpp"
#include "scheduler/services/jobs/wait_records.hpp"

namespace perdure {
namespace {

// A deployment may remove a file before it copies the new one.
constexpr Duration kFollowedWhileGone = std::chrono::hours(1);
constexpr const char* kGoneSince = "gone since ";

std::optional<Timestamp> gone_since(const Json& followed) {
  if (!followed.is_array() || followed.get_array().empty()) return std::nullopt;
  const std::string last = json_to_text(followed.get_array().back());
  if (!last.starts_with(kGoneSince)) return std::nullopt;
  const auto time = parse_timestamp(last.substr(std::string_view(kGoneSince).size()));
  return time ? std::optional(*time) : std::nullopt;
}

// Its subject is a run, the sequence number of its ending, and a DAG that follows it.
constexpr const char* kEndedJob = "ended";

std::string followed_ending(std::string_view dag, std::string_view state) {
  return fmt::format("{} {}", dag, state);
}

// The `run` triggers that led to the run, each as "DAG/TRIGGER".
Result<std::vector<std::string>> read_causes(const RunReader& reader, std::string run_id) {
  std::vector<std::string> causes;
  while (!run_id.empty() && causes.size() < TriggerLimits::kChain) {
    PERDURE_ASSIGN(const StoredRun run, reader.find(run_id));
    const Json parent = detail_of(run.summary, "parent");
    const std::vector<std::string> actor = split(json_to_text(detail_of(run.summary, "trigger")), ' ');
    const bool follows_ending = actor.size() == 4;
    if (follows_ending) causes.push_back(run.summary.dag + "/" + actor[1]);
    run_id = follows_ending ? actor[3] : parent.is_string() ? json_to_text(parent) : "";
  }
  return causes;
}

Result<void> check_no_loop(const std::vector<std::string>& causes, const BoundTrigger& trigger,
                           const Run& run) {
  if (std::ranges::count(causes, trigger.name()) > 0)
    return Error{
        errors::kLimitExceeded,
        fmt::format("this trigger has itself led to run {}, so to fire again would be a loop", run.id)};
  if (causes.size() < TriggerLimits::kChain) return {};
  return Error{
      errors::kLimitExceeded,
      fmt::format("{} triggers in a row have led to run {}, the most that may", causes.size(), run.id)};
}

JsonObject ended_facts(const Run& run) {
  return {{"id", run.id},
          {"dag", run.origin.dag},
          {"state", name_of(*run.ending)},
          {"date", run.origin.date},
          {"params", run.definitions.back().params},
          {"output", run.ending == RunState::kSuccess ? output_of(run) : Json()}};
}

Result<std::vector<TriggerFiring>> read_ending(RunReader& reader, const std::string& run_id,
                                               std::uint64_t sequence,
                                               const std::shared_ptr<const Dag>& follower,
                                               const Operators& operators,
                                               const Environment::Variables& variables) {
  PERDURE_TRY(reader.find_whole(run_id));
  Run run(run_id);
  PERDURE_TRY(reader.apply_stored(run, Channel::kState, kWholeRun, {0, sequence}));
  PERDURE_ASSIGN(const auto causes, read_causes(reader, run_id));
  std::vector<TriggerFiring> firings;
  for (const TriggerDef& def : triggers_of(*follower)) {
    const auto* source = std::get_if<RunSource>(&def.source);
    if (source == nullptr || source->dag != run.origin.dag || !run.ending ||
        std::ranges::count(source->states, name_of(*run.ending)) == 0)
      continue;
    const std::string ending = fmt::format("ended {} {}", run_id, sequence);
    const TriggerEvent event{.trigger = {follower, &def},
                             .identity = ending,
                             .fingerprint = ending,
                             .is_kept_for_ever = def.id.has_value(),
                             .shown_id = run_id,
                             .ended_run = run_id,
                             .date = run.origin.date};
    TriggerFiring& firing =
        firings.emplace_back(evaluate_trigger(event, {{"ended", ended_facts(run)}}, operators, variables));
    if (std::holds_alternative<FilteredOut>(firing.action)) continue;
    if (const Result<void> allowed = check_no_loop(causes, event.trigger, run); !allowed)
      firing = {event, allowed.error()};
  }
  return firings;
}

}  // namespace

std::string ending_jobs_prefix(std::string_view run_id) { return job_row(kEndedJob, run_id) + ' '; }

RunEndings::RunEndings(Runtime& runtime, RequestReads& reads, Catalog& catalog, Jobs& jobs,
                       TriggerIntake& intake)
    : runtime_(runtime),
      reads_(reads),
      catalog_(catalog),
      jobs_(jobs),
      intake_(intake),
      followed_(runtime, kTriggersPrefix) {
  followed_.follow([this](const std::string& /*dag*/) { followers_.reset(); });
}

Result<void> RunEndings::load() {
  followers_.reset();
  return followed_.load();
}

void RunEndings::start() {
  jobs_.handle(kEndedJob, [this](const std::string& subject, const JobDone& done) { do_job(subject, done); });
}

void RunEndings::set_dag(const std::string& id, const Dag* dag) {
  followers_.reset();
  if (Json last = followed_.get(id); dag == nullptr && last.is_array() && !last.get_array().empty()) {
    if (!gone_since(last))
      last.get_array().emplace_back(kGoneSince + format_timestamp(runtime_.loop().now()));
    return followed_.set(id, last);
  }
  if (dag == nullptr || !dag->triggers) return followed_.set(id, nullptr);
  std::set<std::string> endings;
  for (const TriggerDef& def : triggers_of(*dag)) {
    const auto* source = std::get_if<RunSource>(&def.source);
    if (source == nullptr) continue;
    for (const std::string& state : source->states) endings.insert(followed_ending(source->dag, state));
  }
  followed_.set(id, JsonArray(endings.begin(), endings.end()));
}

void RunEndings::index() {
  followers_.emplace();
  for (const std::string& follower : followed_.names()) {
    const Json endings = followed_.get(follower);
    if (!endings.is_array()) continue;
    for (const Json& ending : endings.get_array()) (*followers_)[json_to_text(ending)].push_back(follower);
  }
}

std::function<void()> RunEndings::on_decided(const Run& run, std::span<const Record> records,
                                             std::uint64_t sequence) {
  if (run.origin.driver != Driver::kDag || run.origin.fork) return {};
  for (std::size_t i = 0; i < records.size(); ++i) {
    const auto* ended = state_record<RunEnded>(records[i]);
    if (ended == nullptr || ended->is_repeat) continue;
    if (!followers_) index();
    const auto followers = followers_->find(followed_ending(run.origin.dag, name_of(ended->state)));
    if (followers == followers_->end()) continue;
    for (const std::string& dag : followers->second)
      jobs_.request(kEndedJob, fmt::format("{} {} {}", run.id, sequence + i, dag));
  }
  return {};
}

void RunEndings::do_job(const std::string& subject, const JobDone& done) {
  const std::vector<std::string> parts = split(subject, ' ');
  if (parts.size() != 3) return done({});
  const std::string& dag = parts[2];
  if (const auto gone = gone_since(followed_.get(dag));
      gone && *gone + kFollowedWhileGone < runtime_.loop().now()) {
    followers_.reset();
    followed_.set(dag, nullptr);
  }
  // Another daemon's folder may have it before this one's does.
  if (!catalog_.has(dag)) return done(knows(dag) ? JobResult{JobResult::Kind::kNoRoom, dag} : JobResult());
  std::uint64_t sequence = 0;
  std::from_chars(parts[1].data(), parts[1].data() + parts[1].size(), sequence);
  const auto read = [run_id = parts[0], sequence, follower = *catalog_.find(dag),
                     &operators = runtime_.operators(),
                     variables = runtime_.environment().snapshot()](RunReader& reader) {
    return read_ending(reader, run_id, sequence, follower, operators, *variables);
  };
  reads_.request(parts[0], read, [this, dag, done](Result<std::vector<TriggerFiring>> firings) {
    if (firings) return fire(*std::move(firings), dag, done);
    // A purge waits for the job, so another daemon has done it.
    done(firings.error().type == errors::kPurged
             ? JobResult()
             : JobResult{JobResult::Kind::kFailed, firings.error().message});
  });
}

void RunEndings::fire(std::vector<TriggerFiring> firings, const std::string& dag, const JobDone& done) {
  if (firings.empty()) return done({});
  struct Tally {
    std::size_t left = 0;
    JobResult result;
  };
  const auto tally = std::make_shared<Tally>(Tally{firings.size()});
  for (TriggerFiring& firing : firings) {
    intake_.take(std::move(firing), [tally, dag, done](const DeliveryOutcome& outcome) {
      if (outcome.state == DeliveryState::kDeferred) tally->result = {JobResult::Kind::kNoRoom, dag};
      if (--tally->left == 0) done(tally->result);
    });
  }
}

}  // namespace perdure
