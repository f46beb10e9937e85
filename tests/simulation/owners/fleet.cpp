#include "tests/simulation/owners/fleet.hpp"

#include <algorithm>

#include "scheduler/services/leadership.hpp"
#include "scheduler/services/run_claims.hpp"

namespace perdure {

using namespace std::chrono_literals;

// Each piece of work takes a while to start and to come back, so the loop and other processes get in between.
class SlowSideWork final : public SideWork {
 public:
  SlowSideWork(FakeLoop& loop, SimulatedMember& member, Dice& dice)
      : loop_(loop), member_(member), dice_(dice) {}

  void submit(std::string key, Work work) override {
    Timestamp& free_at = free_at_[key];
    const Timestamp start =
        std::max(loop_.now(), key.empty() ? Timestamp() : free_at) + dice_.up_to(longest_);
    free_at = start + dice_.up_to(longest_);
    loop_.at(start, [this, end = free_at, work = std::move(work)]() mutable {
      member_.is_on_loop = false;
      EventLoop::Job next = work();
      member_.is_on_loop = true;
      loop_.at(end, [spent = std::move(work), next = std::move(next)] { next(); });
    });
    free_at += Duration(1);
  }

 private:
  FakeLoop& loop_;
  SimulatedMember& member_;
  Dice& dice_;
  const Duration longest_ = dice_.one_of<Duration>({100us, 5ms, 40ms});
  std::map<std::string, Timestamp> free_at_;  // By key.
};

struct Fleet::Process {
  Process(SimulatedDatabase& database, const Workload& workload, Duration longest_commit)
      : loop(database.clock.now()),
        member(database, loop, longest_commit),
        operators(workload.make_operators(loop, member.id())),
        runtime(loop, member, member, *operators,
                {.grace = kSimulatedToolTimeout,
                 .on_fatal = [this](const Error& error) { fatal = error; },
                 .make_side_work =
                     [this, &database](EventLoop& /*loop*/) {
                       return std::make_unique<SlowSideWork>(loop, member, database.dice);
                     }}) {}

  void keep_renewing() {
    member.renew();
    loop.at(loop.now() + 1s, [this] { keep_renewing(); });
  }

  FakeLoop loop;
  SimulatedMember member;
  std::unique_ptr<Operators> operators;
  std::optional<Error> fatal;
  Runtime runtime;
  Service service{runtime};
  Router router{service};
  std::optional<RunClaims> claims;
  std::optional<Leadership> leadership;
  Timestamp stalled_until;
  bool has_stopped = false;
  unsigned owed_replies = 0;
};

Fleet::Fleet(SimulatedDatabase& database, Workload workload)
    : database_(database),
      workload_(std::move(workload)),
      longest_commit_(database_.dice.one_of<Duration>({1ms, 30ms, 400ms})) {
  database_.on_commit = workload_.on_commit;
  for (std::size_t machine = 0; machine < kMachines; ++machine) start(machine);
}

Fleet::~Fleet() = default;

void Fleet::start(std::size_t machine) {
  Process& process =
      *(processes_[machine] = std::make_unique<Process>(database_, workload_, longest_commit_));
  chronicle_.tell("machine {} starts as member {}", machine, process.member.id());
  const auto complain = [this](const Error& error) {
    chronicle_.violate(Guarantee::kEnding, "{}", error.message);
  };
  const auto unless_failed = [&process, complain](const Error& error) {
    if (!process.runtime.has_failed()) complain(error);
  };
  Service& service = process.service;
  process.keep_renewing();
  PERDURE_CHECK(service.load());
  service.notifier.start(kSimulatedToolTimeout, {});
  service.is_daemon = true;
  service.timetable.keep_time([](const Error&) {});  // A tick that made no run is tried again.
  service.keep_time(unless_failed);
  const auto scanner = service.catalog.adopt(workload_.folder);
  process.claims.emplace(process.runtime, database_.dice.one_of({1U, 2U, 50U}),
                         [complain](const std::string&, const Error& error) { complain(error); });
  process.leadership.emplace(process.runtime, service.timetable,
                             [this] { chronicle_.count("a daemon took the lead"); });
  service.catalog.apply(scanner->scan());
  process.member.is_on_loop = true;
}

void Fleet::end(std::size_t machine, Duration downtime) {
  processes_[machine].reset();
  database_.clock.at(database_.clock.now() + downtime, [this, machine] { start(machine); });
}

void Fleet::take_turn(std::size_t machine) {
  Process& process = *processes_[machine];
  process.loop.skip_to(database_.clock.now());
  process.loop.run_for({});
  if (!process.fatal && !process.has_stopped) return;
  if (process.fatal && !process.fatal->message.ends_with("lost its lease"))
    chronicle_.violate(Guarantee::kEnding, "member {} gave up: {}", process.member.id(),
                       process.fatal->message);
  chronicle_.tell("machine {} {}", machine, process.fatal ? "has lost its lease" : "has stopped");
  chronicle_.count(process.fatal ? "a lost lease" : "an orderly stop completed");
  // One that has lost its lease cannot tell the store so.
  if (!process.fatal) database_.remove(process.member.id());
  end(machine, database_.dice.up_to(3s));
}

void Fleet::pass(Duration time) {
  FakeLoop& clock = database_.clock;
  for (const Timestamp until = clock.now() + time; !chronicle_.violation();) {
    Timestamp next = clock.next_due();
    std::optional<std::size_t> whose;
    for (std::size_t machine = 0; machine < kMachines; ++machine) {
      const Process* process = processes_[machine].get();
      const Timestamp due =
          process ? std::max(process->loop.next_due(), process->stalled_until) : Timestamp::max();
      if (due >= next) continue;
      next = due;
      whose = machine;
    }
    clock.run_for(std::max(Duration::zero(), std::min(next, until) - clock.now()));
    if (next > until) return;
    if (whose) take_turn(*whose);
  }
}

void Fleet::strike() {
  Dice& dice = database_.dice;
  const std::size_t machine = dice.below(kMachines);
  const Duration time = dice.up_to(dice.one_of<Duration>({2s, 20s, 50s}));
  switch (dice.below(6)) {
    case 0:
    case 1: crash(machine, time); break;
    case 2: stop(machine); break;
    case 3: deafen(machine, time / 5); break;
    default: stall(machine, time);
  }
}

void Fleet::crash(std::size_t machine, Duration downtime) {
  if (!processes_[machine]) return;
  chronicle_.tell("machine {} crashes", machine);
  chronicle_.count("a crash");
  if (workload_.on_crash) workload_.on_crash(processes_[machine]->member.id());
  end(machine, downtime);
}

void Fleet::stall(std::size_t machine, Duration time) {
  if (!processes_[machine]) return;
  chronicle_.tell("machine {} stalls for {}", machine, format_duration(time));
  processes_[machine]->stalled_until = database_.clock.now() + time;
}

void Fleet::stop(std::size_t machine) {
  Process* process = processes_[machine].get();
  if (process == nullptr) return;
  process->loop.post([this, process, machine] {
    if (process->runtime.draining()) return;
    chronicle_.tell("machine {} is told to stop", machine);
    process->runtime.drain(false);
    process->runtime.when_idle([process] {
      process->loop.post([process] {
        process->runtime.when_durable([process] { process->has_stopped = process->loop.halted = true; });
      });
    });
  });
}

void Fleet::deafen(std::size_t machine, Duration time) {
  const MemberId id = processes_[machine] ? processes_[machine]->member.id() : kNoMember;
  if (!database_.seats.contains(id) || std::exchange(database_.seats.at(id).is_deaf, true)) return;
  chronicle_.tell("machine {} misses notices for {}", machine, format_duration(time));
  database_.clock.at(database_.clock.now() + time, [this, id] {
    if (!database_.seats.contains(id)) return;
    chronicle_.count("missed notices");
    database_.seats.at(id).is_deaf = false;
    database_.send(id, {topics::kGap, kGapOfOwn});
  });
}

void Fleet::send(std::size_t machine, std::string method, const std::string& path, const JsonObject& body,
                 std::function<void(int, Json)> on_reply, std::string user) {
  Process* process = processes_[machine].get();
  if (process == nullptr) return;
  ++process->owed_replies;
  const ApiListener listener{[this, process, path, on_reply = std::move(on_reply)](int status, Json reply) {
    --process->owed_replies;
    chronicle_.tell("api    -> {}: {} {}", path, status,
                    status < 300 ? json_text(reply, "state") : json_text(reply.at("error"), "message"));
    if (on_reply) on_reply(status, std::move(reply));
  }};
  process->loop.post([=, this, method = std::move(method), user = std::move(user), text = to_json(body)] {
    chronicle_.tell("api    <- {} {} at machine {}", path, text, machine);
    send_to_api(process->router, method, path, text, listener, user);
  });
}

void Fleet::audit() const {
  for (const auto& [name, held] : database_.holds) {
    if (name != "schedules" && name != "notifications")
      chronicle_.violate(Guarantee::kEnding, "the hold {} is left", name);
  }
  for (const auto& [place, share] : database_.slots) {
    if (share.used > 0 || share.request)
      chronicle_.violate(Guarantee::kLimit, "a slot of {} is left", share.semaphore);
  }
}

bool Fleet::owes_replies() const {
  return std::ranges::any_of(processes_,
                             [](const auto& process) { return process && process->owed_replies > 0; });
}

}  // namespace perdure
