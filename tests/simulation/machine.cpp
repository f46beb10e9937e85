#include "tests/simulation/machine.hpp"

#include <ranges>

#include "scheduler/workers/step_endpoint.hpp"
#include "tests/simulation/unreliable_world.hpp"

namespace perdure {

struct Machine::Process {
  Process(Timestamp now, SimulatedDisk& disk, Stage& stage, const Workload& workload)
      : loop(now),
        committer(loop, disk, stage),
        world(loop, stage),
        operators(workload.make_operators ? workload.make_operators(loop, kNoMember) : nullptr),
        runtime(loop, disk.store(), committer, operators ? *operators : world,
                {.on_fatal = [this](const Error& error) { fatal = error; }}) {}

  FakeLoop loop;
  UnreliableCommitter committer;
  UnreliableWorld world;
  std::unique_ptr<Operators> operators;
  std::optional<Error> fatal;
  Runtime runtime;
  Service service{runtime};
  Router router{service};
  std::optional<StepEndpoint> step_endpoint;
  unsigned owed_replies = 0;
};

Machine::Machine(Stage& stage, Workload workload)
    : stage_(stage), workload_(std::move(workload)), disk_(stage) {
  disk_.on_commit = workload_.on_commit;
  start(*parse_timestamp("2026-03-01"));
}

Machine::~Machine() { stage_.chronicle.clock = nullptr; }

void Machine::start(Timestamp now) {
  process_ = std::make_unique<Process>(now, disk_, stage_, workload_);
  stage_.chronicle.clock = &process_->loop;
  if (stage_.has_external_steps)
    process_->world.step_endpoint = &process_->step_endpoint.emplace(process_->runtime);
  PERDURE_CHECK(process_->service.load());
  if (!process_->operators && stage_.dice.percent(15)) {
    send_to_api(process_->router, "GET", "events", "",
                {.on_event = [this](const Json& event) { stage_.checker.promises.on_event(event); }});
  }
  // Otherwise it is a command's own process, which drives only the runs that it is asked about.
  const bool is_daemon = stage_.dice.percent(stage_.daemons);
  stage_.chronicle.tell("engine    starts{}", is_daemon ? " as a daemon" : "");
  if (is_daemon) serve();
}

void Machine::serve() {
  const auto complain = [this](const Error& error) {
    stage_.chronicle.violate(Guarantee::kEnding, "a run cannot be resumed: {}", error.message);
  };
  process_->service.is_daemon = true;
  process_->service.keep_time(complain);
  Catalog& catalog = process_->service.catalog;
  const auto scanner = workload_.folder.empty() ? nullptr : catalog.adopt(workload_.folder);
  const auto runs = list_unfinished_runs(disk_.store());
  for (const RunSummary& summary : *runs) {
    if (!is_for_daemons(summary)) continue;
    if (const auto live = process_->runtime.open_at_start(summary.id)) {
      process_->runtime.drive(**live);
    } else {
      complain(live.error());
    }
  }
  if (scanner) catalog.apply(scanner->scan());
}

// A process whose write has failed lives on until the time is up, and must do nothing more.
void Machine::pass(Duration time) {
  process_->loop.run_for(time);
  if (process_->fatal && !stage_.evidence.write_failed)
    stage_.chronicle.violate(Guarantee::kEnding, "the engine gave up: {}", process_->fatal->message);
  if (process_->loop.halted || process_->fatal || stage_.evidence.write_failed) crash({});
}

void Machine::crash(Duration downtime) {
  stage_.chronicle.tell("engine    is gone");
  const Timestamp now = process_->loop.now();
  stage_.chronicle.clock = nullptr;
  process_.reset();
  disk_.lose_power();
  stage_.evidence.take_crash();
  stage_.checker.promises.audit(false);
  start(now + downtime);
}

void Machine::stop() {
  Process& process = *process_;
  const bool again = process.runtime.draining();
  stage_.chronicle.tell("engine    is told to stop{}", again ? " at once" : "");
  process.runtime.drain(again);
  if (again) return;
  process.runtime.when_idle([this, &process] {
    process.runtime.when_durable([this, &process] {
      stage_.chronicle.count("an orderly stop completed");
      process.loop.halted = true;
    });
  });
  // Far more than the grace period, the end of MCP sessions and the slowest commits take together.
  process.loop.at(process.loop.now() + std::chrono::minutes(3), [this, &process] {
    if (!process.fatal)
      stage_.chronicle.violate(Guarantee::kEnding, "the engine was told to stop, and has not");
  });
}

void Machine::send(std::string method, const std::string& path, std::string body,
                   std::function<void(int, Json)> on_reply, std::string user) {
  ++process_->owed_replies;
  send_to_api(process_->router, std::move(method), path, std::move(body),
              {[&owed = process_->owed_replies, on_reply = std::move(on_reply)](int status, Json reply) {
                --owed;
                on_reply(status, std::move(reply));
              }},
              std::move(user));
}

bool Machine::is_serving() const { return process_->service.is_daemon && !process_->runtime.draining(); }

bool Machine::owes_replies() const { return process_->owed_replies > 0; }

}  // namespace perdure
