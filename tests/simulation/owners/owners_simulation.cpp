// People use any of three daemons while those crash, stall and stop. Then all is calm, and every run must
// end.

#include <algorithm>
#include <fstream>

#include "tests/simulation/evidence.hpp"
#include "tests/simulation/owners/fleet.hpp"
#include "tests/simulation/owners/receivers.hpp"
#include "tests/simulation/simulation.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kSimulatedTicks = 7;

void write_owners_dags(const std::string& folder, Dice& dice) {
  const std::string timeout = format_duration(kSimulatedToolTimeout);
  const std::string_view expiry = dice.one_of({"", "interrupt_timeout: 30s, on_interrupt_timeout: reject, "});
  // What else the model asks for in its first answer, and in its second.
  const std::string_view first_repeats = dice.one_of(
      {"", ", {tool: mail, arguments: {}}", ", {tool: mail, arguments: {}}, {tool: mail, arguments: {}}"});
  const std::string_view later_repeats =
      dice.one_of({"", ", {tool: mail, arguments: {}}", ", {tool: refund, arguments: {}}"});
  // A run leaves memory for the longer one.
  const std::string_view retry_delay = dice.one_of({"1s", "90s"});
  const std::map<std::string, std::string> files{
      {"orders", fmt::format(R"(
params: {{order: null}}
max_active_runs: {0}
notify: [{{on: interrupt, command: [tell, "{{{{ event.interrupt.id }}}}"]}}]
models:
  m:
    api: scripted
    answers:
      - calls: [{{tool: refund, arguments: {{}}}}{3}]
      - calls: [{{tool: ship, arguments: {{}}}}{4}]
      - Done.
tools:
  refund: {{command: [refund, "{{{{ params.order }}}}"], key: "{{{{ params.order }}}}", timeout: {1}}}
  ship: {{command: [ship, "{{{{ run.id }}}}"], approval: always, timeout: {1}}}
  mail: {{command: [mail, "{{{{ run.id }}}}"], timeout: {1}}}
agents: {{clerk: {{model: m, tools: [refund, ship, mail]}}}}
tasks:
  settle: {{agent: clerk, prompt: Go., pool: desk, {2}on_interrupt: wait}}
  pack: {{command: [pack, "{{{{ run.id }}}}"], effect: once, retries: 1, retry_delay: 1s, timeout: {1}, on_interrupt: wait}}
)",
                             kSimulatedActiveRuns, timeout, expiry, first_repeats, later_repeats)},
      {"reports", fmt::format(R"(
schedule: every 20s
catchup: true
start_date: 2026-03-01T00:00:00Z
end_date: 2026-03-01T00:02:00Z
tasks:
  report: {{command: [report, "{{{{ run.id }}}}"], effect: once, retries: 1, retry_delay: {}, timeout: {}, on_interrupt: wait}}
)",
                              retry_delay, timeout)}};
  for (const auto& [name, text] : files) {
    const std::string path = fmt::format("{}/{}.yaml", folder, name);
    std::remove(path.c_str());
    PERDURE_CHECK(std::ofstream(path) << text);
  }
}

class OwnersPlay {
 public:
  OwnersPlay(std::uint64_t seed, Sabotage sabotage, const std::string& folder, Chronicle& chronicle)
      : chronicle_(chronicle), dice_(seed), database_(clock_, dice_, sabotage, chronicle) {
    chronicle_.clock = &clock_;
    write_owners_dags(folder, dice_);
    PERDURE_CHECK(database_.store->commit(
        std::vector<Write>{SetMetadata{"pool/desk", {}, std::to_string(kSimulatedPool)}}));
    onlooker_.watch(*database_.store);
    fleet_.emplace(database_, workload_in(folder));
  }
  OwnersPlay(const OwnersPlay&) = delete;
  OwnersPlay& operator=(const OwnersPlay&) = delete;
  ~OwnersPlay() { chronicle_.clock = nullptr; }

  void storm() {
    const unsigned faults = dice_.one_of({0U, 15U, 35U});
    for (unsigned turns = dice_.between(20, 70); turns > 0 && !chronicle_.violation(); --turns) {
      fleet_->pass(dice_.up_to(dice_.one_of<Duration>({0ms, 20ms, 500ms, 4s, 12s})));
      if (dice_.percent(faults)) {
        fleet_->strike();
      } else {
        act();
      }
    }
  }

  void calm() {
    chronicle_.tell("          all is calm");
    const auto unfinished = [this] {
      return database_.store->list({.states = {RunState::kQueued, RunState::kRunning, RunState::kWaiting}})
                 ->size() +
             database_.store->list({.with_interrupts = true})->size() +
             database_.store->metadata_under("backlog/")->size();
    };
    fleet_->pass(125s);
    for (int round = 0; round < 120 && unfinished() > 0 && !chronicle_.violation(); ++round) {
      for (const Json& interrupt : inbox()) answer(interrupt, false);
      fleet_->pass(15s);
    }
    fleet_->pass(65s);
    if (unfinished() > 0) chronicle_.violate(Guarantee::kEnding, "runs or notifications do not end");
    if (fleet_->owes_replies()) chronicle_.violate(Guarantee::kEnding, "a request has no reply");
  }

  void audit() {
    const auto runs = database_.store->list({});
    for (const RunSummary& run : *runs) audit_run(run);
    if (std::cmp_not_equal(std::ranges::count(*runs, "reports", &RunSummary::dag), kSimulatedTicks))
      chronicle_.violate(Guarantee::kEnding, "a tick has no run, or has two");
    for (const std::string& id : accepted_runs_) {
      if (!*database_.store->find(id)) chronicle_.violate(Guarantee::kAcknowledged, "run {} is lost", id);
    }
    for (const auto& [id, resolution] : accepted_answers_) {
      if (purged_.contains(id.substr(0, id.rfind("-i")))) continue;
      const Json interrupt = onlooker_.get("interrupts/" + id);
      if (const Json* given = json_member(interrupt, "answer");
          given == nullptr || json_text(*given, "resolution") != resolution)
        chronicle_.violate(Guarantee::kAcknowledged, "the answer {} to {} is lost", resolution, id);
    }
    for (const std::string& id : seen_interrupts_) {
      if (id.starts_with('o') && !receivers_.notified.contains(id) &&
          !purged_.contains(id.substr(0, id.rfind("-i"))))
        chronicle_.violate(Guarantee::kEnding, "nobody was told of {}", id);
    }
    fleet_->audit();
  }

 private:
  std::size_t any_machine() { return dice_.below(Fleet::kMachines); }

  Workload workload_in(const std::string& folder) {
    return {.folder = folder,
            .make_operators =
                [this](FakeLoop& loop, MemberId member) {
                  return std::make_unique<OwnerOperators>(loop, receivers_, member);
                },
            .on_commit =
                [this](const std::vector<Write>& /*writes*/) {
                  const auto running = (*database_.store->count("orders"))[RunState::kRunning];
                  if (running > kSimulatedActiveRuns)
                    chronicle_.violate(Guarantee::kLimit, "{} runs are running", running);
                },
            .on_crash =
                [this](MemberId member) {
                  for (ToolReceivers::Call& call : receivers_.calls) call.is_awaited &= call.sender != member;
                }};
  }

  void act() {
    const std::string run = fmt::format("o{}", dice_.below(10));
    const JsonArray open = inbox();
    const unsigned choice = dice_.below(100);
    if (choice < 40) {
      for (unsigned times = dice_.between(1, 3); times > 0; --times)
        trigger(dice_.percent(50) ? run : fmt::format("o{}", dice_.below(10)));
    } else if (choice < 85) {
      if (open.empty()) return;
      const Json& interrupt = dice_.among(open);
      for (unsigned times = dice_.between(1, 2); times > 0; --times) answer(interrupt, true);
    } else if (choice < 97) {
      const std::string_view verb = dice_.one_of({"cancel", "retry", "clear", "resume"});
      if (verb == "retry" || verb == "clear") ++receivers_.retried_runs[run];
      fleet_->send(any_machine(), "POST", fmt::format("runs/{}/{}", run, verb), {});
    } else {
      purged_.insert(run);  // Or may be.
      fleet_->send(any_machine(), "POST", "purge", {{"run_id", run}});
    }
  }

  // Runs share their orders, and so their keys.
  void trigger(const std::string& run) {
    JsonObject body{{"dag", "orders"}, {"run_id", run}, {"params", JsonObject{{"order", order_of(run)}}}};
    if (dice_.percent(30)) body["wait"] = "1m";
    fleet_->send(any_machine(), "POST", "runs", body, [this, run](int status, const Json&) {
      if (status < 300) accepted_runs_.insert(run);
    });
  }
  static std::string order_of(std::string_view run) { return std::to_string(run.back() % 3); }

  JsonArray inbox() {
    JsonArray open = onlooker_.get("interrupts").at("interrupts").as_array();
    for (const Json& interrupt : open) seen_interrupts_.emplace(json_text(interrupt, "id"));
    return open;
  }

  // A hasty person says that a call did not run while it is still on its way.
  void answer(const Json& interrupt, bool is_hasty) {
    const std::string id(json_text(interrupt, "id"));
    const std::string run(json_text(interrupt, "run_id"));
    const std::string_view tool = json_text(interrupt, interrupt.at("agent").is_null() ? "task" : "tool");
    const std::string effect = fmt::format("{} {}", tool, tool == "refund" ? order_of(run) : run);
    std::string resolution =
        tool == "ship" && json_member(interrupt, "earlier_call") == nullptr && dice_.percent(85) ? "approved"
                                                                                                 : "rejected";
    if (json_member(interrupt, "earlier_call") != nullptr)
      chronicle_.count(fmt::format("a second {} asked about", tool));
    std::string verb = resolution == "approved" ? "approve" : "reject";
    JsonObject body;
    if (json_text(interrupt, "kind") == "outcome_unknown") {
      const bool is_unseen = receivers_.is_on_its_way(effect);
      if (is_unseen && !is_hasty) return;
      if (is_unseen) receivers_.misjudged.insert(effect);
      verb = "resolve";
      resolution = receivers_.acted.contains(effect) ? "ran" : "not_ran";
      body["outcome"] = resolution;
    }
    if (resolution == "approved") receivers_.approved_runs.insert(run);
    const std::size_t machine = any_machine();
    fleet_->send(machine, "POST", fmt::format("interrupts/{}/{}", id, verb), body,
                 [=, this](int status, const Json& reply) {
                   if (status == 409 && mentions(json_text(reply.at("error"), "message"), "may still arrive"))
                     chronicle_.count("a held not_ran");
                   if (status >= 300) return;
                   chronicle_.count("accepted: " + resolution);
                   if (!accepted_answers_.emplace(id, resolution).second)
                     chronicle_.violate(Guarantee::kApproval, "{} was answered twice", id);
                 });
  }

  void audit_run(const RunSummary& run) {
    const Trail trail = **database_.store->read_trail(run.id);
    if (const auto verified = verify_chain(run.id, trail.records, trail.run.head); !verified)
      chronicle_.violate(Guarantee::kChain, "{}", verified.error().message);
    chronicle_.count(fmt::format("a run ended as {}", run.purged ? "purged" : name_of(run.state)));
    const std::string effect = fmt::format("{} {}", run.dag == "orders" ? "pack" : "report", run.id);
    if (run.state == RunState::kSuccess && !receivers_.acted.contains(effect))
      chronicle_.violate(Guarantee::kInterrupt, "{} succeeded, and {} never acted", run.id, effect);
  }

  Chronicle& chronicle_;
  Dice dice_;
  FakeLoop clock_{*parse_timestamp("2026-03-01")};
  SimulatedDatabase database_;
  ToolReceivers receivers_{database_};
  Onlooker onlooker_{chronicle_};
  std::set<std::string> accepted_runs_;
  std::map<std::string, std::string> accepted_answers_;
  std::set<std::string> seen_interrupts_;
  std::set<std::string> purged_;
  std::optional<Fleet> fleet_;
};

}  // namespace

void simulate_owners(std::uint64_t seed, Sabotage sabotage, const std::string& folder, Chronicle& chronicle) {
  seed_random_bytes(seed);
  OwnersPlay play(seed, sabotage, folder, chronicle);
  play.storm();
  if (!chronicle.violation()) play.calm();
  if (!chronicle.violation()) play.audit();
}

std::vector<std::string> situations_missing_among_owners(const Tallies& tallies) {
  std::vector<std::string> needed{"a crash",
                                  "a lost lease",
                                  "missed notices",
                                  "an orderly stop completed",
                                  "a full pool",
                                  "a call that arrived after its sender's lease",
                                  "a held not_ran",
                                  "a call that acted and gave an error",
                                  "a failed once task sent again by a person",
                                  "a second mail asked about",
                                  "a second refund asked about",
                                  "accepted: not_ran",
                                  "accepted: ran",
                                  "accepted: approved",
                                  "a request in a mailbox",
                                  "a run on offer",
                                  "a key that another member held",
                                  "a run ended as purged",
                                  "a run ended as cancelled"};
  std::erase_if(needed, [&](const std::string& situation) { return tallies.contains(situation); });
  return needed;
}

}  // namespace perdure
