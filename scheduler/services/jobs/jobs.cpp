#include "scheduler/services/jobs/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace perdure {
namespace {

constexpr std::string_view kJobPrefix = "job/";
constexpr const char* kJobTopic = "job";
constexpr std::size_t kJobsAtOnce = 64;
constexpr std::size_t kJobsPerPage = 1000;

std::string row_of_job(std::string_view name) { return fmt::format("{}{}", kJobPrefix, name); }

}  // namespace

std::string job_row(std::string_view kind, std::string_view subject) {
  return row_of_job(fmt::format("{}/{}", kind, subject));
}

Jobs::Jobs(Runtime& runtime, Executor& executor)
    : runtime_(runtime), executor_(executor), next_unparking_(runtime.loop()) {
  runtime_.coordinator().on({kJobTopic}, [this](const std::string& text) {
    const auto word = parse_json(text);
    if (!word || !are_done_here()) return;
    const std::string_view run_id = json_text(*word, "run");
    if (run_id.empty() ? runtime_.keeps_time() : runtime_.is_in_use(run_id))
      add(std::string(json_text(*word, "job")), std::string(json_text(*word, "token")));
  });
}

void Jobs::request(std::string_view kind, std::string_view subject) {
  const std::string name = fmt::format("{}/{}", kind, subject);
  std::string token = fmt::format("\"{}-{}-{}\"", runtime_.coordinator().self(),
                                  runtime_.loop().now().time_since_epoch().count(), ++requests_);
  runtime_.begin_job();
  runtime_.write(EditMetadata{row_of_job(name), [token](const auto& /*before*/) { return token; }},
                 [this, name, token] {
                   if (are_done_here()) add(name, token);
                   runtime_.end_job();
                 });
  if (!are_done_here())
    runtime_.coordinator().tell(kNoMember, kJobTopic, to_json(JsonObject{{"job", name}, {"token", token}}));
}

void Jobs::take_left_over(std::function<void(const Error&)> on_error) {
  on_error_ = std::move(on_error);
  runtime_.coordinator().on({topics::kMembers, topics::kGap},
                            [this](const std::string&) { read_left_over(""); });
  read_left_over("");
}

void Jobs::read_left_over(const std::string& from) {
  runtime_.read_store(
      [from](const Store& store) { return store.metadata_from(kJobPrefix, from, kJobsPerPage); },
      [this](const Result<std::map<std::string, std::string>>& page) {
        if (!page) return runtime_.fail(page.error());
        for (const auto& [row, token] : *page) add(row.substr(kJobPrefix.size()), token);
        if (page->size() == kJobsPerPage && !runtime_.draining())
          read_left_over(page->rbegin()->first.substr(kJobPrefix.size()) + '\0');
      });
}

bool Jobs::are_done_here() const {
  return runtime_.runs_dags() && executor_.check_takes_work() &&
         (runtime_.keeps_time() || !runtime_.coordinator().has_daemon());
}

void Jobs::execute(RunCommand command, const JobDone& give_up, CommandDone then) {
  const std::string run_id = command.run_id;
  runtime_.ownership().reserve(run_id, [this, command = std::move(command), give_up,
                                        then = std::move(then)](const Result<LockPtr>& lock) {
    if (!lock) return give_up({JobResult::Kind::kElsewhere, command.run_id});
    executor_.execute(command, [give_up, then, kept = *lock](Result<CommandOutcome> outcome) {
      if (!outcome && (outcome.error().type == errors::kStore || outcome.error().type == errors::kStoreBusy))
        return give_up({JobResult::Kind::kFailed, outcome.error().message});
      then(std::move(outcome));
    });
  });
}

void Jobs::add(const std::string& name, std::string token) {
  // One of a later release is left to the daemons that know it.
  if (!handlers_.contains(std::string_view(name).substr(0, name.find('/')))) return;
  jobs_[name].tokens.insert(std::move(token));
  enqueue(name);
}

void Jobs::enqueue(const std::string& name) {
  const auto job = jobs_.find(name);
  if (job == jobs_.end() || std::exchange(job->second.is_active, true)) return;
  runtime_.begin_job();
  queue_.push_back(name);
  start_some();
}

// In a later job of the loop, so that jobs which end at once do not nest.
void Jobs::start_some() {
  if (queue_.empty() || running_ == kJobsAtOnce || std::exchange(will_start_, true)) return;
  runtime_.loop().post([this] {
    for (std::size_t room = kJobsAtOnce - running_; room > 0 && !queue_.empty() && !runtime_.has_failed();
         --room) {
      const std::string name = std::move(queue_.front());
      queue_.pop_front();
      ++running_;
      const JobDone done = [this, name, tokens = jobs_.at(name).tokens](const JobResult& result) {
        finish(name, tokens, result);
      };
      if (executor_.check_takes_work()) {
        handlers_.at(name.substr(0, name.find('/')))(name.substr(name.find('/') + 1), done);
      } else {
        done({JobResult::Kind::kFailed});
      }
    }
    will_start_ = false;
    if (!runtime_.has_failed()) start_some();
  });
}

void Jobs::finish(const std::string& name, const Tokens& tokens, const JobResult& result) {
  using enum JobResult::Kind;
  --running_;
  Job& job = jobs_.at(name);
  job.is_active = false;
  if (result.kind == kDone) {
    for (const std::string& token : tokens) job.tokens.erase(token);
    runtime_.begin_job();
    runtime_.write(EditMetadata{row_of_job(name),
                                [tokens](const std::optional<std::string>& stored) {
                                  return stored && tokens.contains(*stored) ? std::nullopt : stored;
                                }},
                   [this] { runtime_.end_job(); });
  }
  if (!executor_.check_takes_work() || (result.kind == kDone && job.tokens.empty())) {
    jobs_.erase(name);
  } else if (result.kind == kDone) {
    enqueue(name);
  } else if (result.kind == kNoRoom) {
    park(name, result.about);
  } else if (result.kind == kElsewhere) {
    runtime_.coordinator().tell(
        kNoMember, kJobTopic,
        to_json(JsonObject{{"job", name}, {"token", *job.tokens.begin()}, {"run", result.about}}));
    try_later(name, job, std::chrono::seconds(2));
  } else {
    if (on_error_)
      on_error_({errors::kStore, fmt::format("the job {} will be tried again: {}", name, result.about)});
    try_later(name, job, std::chrono::minutes(1));
  }
  start_some();
  runtime_.end_job();
}

void Jobs::try_later(const std::string& name, Job& job, Duration longest) {
  constexpr unsigned kMostDoublings = 6;
  runtime_.loop().after(longest / (1U << (kMostDoublings - std::min(job.tries++, kMostDoublings))),
                        [this, name] { enqueue(name); });
}

// Other processes do not say when their runs end, so some of each DAG's jobs are tried every second.
void Jobs::park(const std::string& name, const std::string& dag) {
  if (parked_.empty()) next_unparking_.start(std::chrono::seconds(1), [this] { unpark_some(); });
  parked_[dag].push_back(name);
}

void Jobs::unpark_some() {
  std::vector<std::string> dags;
  for (const auto& parked : parked_) dags.push_back(parked.first);
  for (const std::string& dag : dags) {
    for (std::size_t i = 0; i < 2 * kJobsAtOnce; ++i) unpark(dag);
  }
  if (!parked_.empty()) next_unparking_.start(std::chrono::seconds(1), [this] { unpark_some(); });
}

void Jobs::unpark(const std::string& dag) {
  const auto parked = parked_.find(dag);
  if (parked == parked_.end()) return;
  enqueue(parked->second.front());
  parked->second.pop_front();
  if (parked->second.empty()) parked_.erase(parked);
}

}  // namespace perdure
