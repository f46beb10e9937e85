#include "tests/simulation/owners/stale_claim.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "scheduler/services/run_claims.hpp"
#include "tests/simulation/owners/fleet.hpp"
#include "tests/stories/dags.hpp"
#include "tests/stories/fake_world.hpp"

namespace perdure {
namespace {

// Keeps back the result of the first work that is submitted while `is_due()`.
struct LateResult {
  std::function<bool()> is_due;
  EventLoop::Job deliver;
};

class SideWorkWithLateResult final : public SideWork {
 public:
  SideWorkWithLateResult(EventLoop& loop, LateResult& late) : loop_(loop), late_(late) {}

  void submit(std::string /*key*/, Work work) override {
    if (late_.is_due && late_.is_due()) {
      late_ = {.deliver = work()};
    } else {
      loop_.post([work = std::move(work)] { work()(); });
    }
  }

 private:
  EventLoop& loop_;
  LateResult& late_;
};

struct UnreadReply final : Responder {
  void send(ApiResponse /*response*/) override {}
  std::shared_ptr<EventStream> open_stream(std::function<void()> /*on_closed*/) override { return nullptr; }
};

}  // namespace

bool a_stale_claim_leaves_a_run_on_offer() {
  FakeLoop loop(*parse_timestamp("2026-03-01"));
  Dice dice(1);
  Tallies tallies;
  Chronicle chronicle(tallies, nullptr);
  SimulatedDatabase database(loop, dice, Sabotage::kNone, chronicle);
  SimulatedMember member(database, loop, Duration(1));
  World world;
  FakeOperators operators(loop, world);
  LateResult late;
  Runtime runtime(loop, member, member, operators, {.make_side_work = [&](EventLoop& own) {
                    return std::make_unique<SideWorkWithLateResult>(own, late);
                  }});
  Service service(runtime);
  Router router(service);
  PERDURE_CHECK(service.load());
  const RunClaims claims(runtime, 1, [](const std::string& /*run_id*/, const Error& /*error*/) {});
  const auto pass = [&] {
    member.renew();
    loop.run_for(std::chrono::seconds(2));
  };
  const auto post = [&](const std::string& path, const JsonObject& body) {
    router.handle(
        {.method = "POST", .path = split("api/v1/" + path, '/'), .body = to_json(body), .local_user = "ana"},
        std::make_shared<UnreadReply>());
    pass();
  };
  const std::string text =
      edited(edited(kSupportDag, "timeout: 1m", "approval: always"), "retries: 3", "on_interrupt: wait");
  post("runs", {{"run_id", "r"}, {"file", JsonObject{{"path", "/dag.yaml"}, {"content", text}}}});

  const std::string lock = lock_of_run("r");
  database.holds[lock] = {};
  late.is_due = [&] { return database.holds.at(lock).member == member.id(); };
  pass();
  PERDURE_CHECK(late.deliver != nullptr);
  runtime.ownership().stop_taking_runs();
  post("interrupts/r-i1/approve", {});
  PERDURE_CHECK((*database.store->find("r"))->summary.state == RunState::kQueued);
  std::exchange(late.deliver, nullptr)();
  pass();

  const bool is_on_offer = database.holds.contains(lock) && database.holds.at(lock).member == kNoMember;
  if (!is_on_offer) fmt::print("a stale claim has taken a queued run off offer\n");
  return is_on_offer;
}

}  // namespace perdure
