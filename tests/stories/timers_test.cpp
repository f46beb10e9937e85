#include <fmt/core.h>

#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

constexpr const char* kExpiringDag = R"(
models: {main: {api: scripted, answers: [{calls: [{tool: refund, arguments: {}}]}, Refunded.]}}
tools: {refund: {command: [refund], approval: always}}
agents: {support: {model: main, tools: [refund]}}
tasks:
  settle: {agent: support, prompt: Go., on_interrupt: wait, interrupt_timeout: 1h})";

// More runs than one read of the store, or one batch of wakings, takes.
class ManyExpiries : public Served {
 protected:
  static constexpr std::size_t kRuns = 1100;

  void start_waiting_runs() {
    put("wait", kExpiringDag);
    engine->service.queue_size = 1;  // Runs that wait do not count.
    serve();
    for (std::size_t i = 0; i < kRuns; ++i) trigger("wait", fmt::format("r{}", i));
    post("interrupts/r7-i1/approve");
  }
  std::uint64_t runs(RunState state) const { return (*store->count(std::nullopt))[state]; }
};

TEST_F(ManyExpiries, EachRunIsWokenAtItsOwnTimeAndAllThatFellDueDuringAStop) {
  start_waiting_runs();  // One a second.
  pass(1h - 1101s + 50s + 500ms);
  EXPECT_EQ(runs(RunState::kFailed), 50U);

  restart_after(1h);
  EXPECT_EQ(runs(RunState::kFailed), kRuns - 1);
  EXPECT_EQ(runs(RunState::kSuccess), 1U);
  EXPECT_TRUE(store->metadata_under("timer/")->empty());
}

TEST_F(ManyExpiries, JoinTheQueueOnlyAsItHasRoomAndHoldUpNoRetryThatIsInIt) {
  put("wait", edited(kExpiringDag, "1h}",
                     "1h, on_interrupt_timeout: reject}\n  ship: {depends_on: settle, command: [ship]}"));
  put("late", "tasks: {t: {command: [late], retries: 1, retry_delay: 2h}}");
  serve();
  for (int i = 0; i < 200; ++i) trigger("wait", fmt::format("r{}", i));
  world.next["late"] = {{.delivery = Delivery::kErrored}};
  trigger("late", "late");
  world.next["ship"].assign(200, {.takes = 10min});
  crash();
  pass(90min);
  engine->service.queue_size = 5;
  serve();
  for (int minute = 0; minute < 31; ++minute) {
    pass(59s);
    EXPECT_EQ(runs(RunState::kQueued) + runs(RunState::kRunning), 5U);
    pass(1s);
  }
  EXPECT_EQ(world.calls("late"), 2);
  pass(7h);
  EXPECT_EQ(runs(RunState::kSuccess), 201U);
  EXPECT_EQ(world.calls("ship"), 200);
  EXPECT_EQ(world.calls("refund"), 0);
}

TEST_F(ManyExpiries, ThoseOfFormat1AreTakenIntoTheIndex) {
  start(kExpiringDag);
  const auto [name, text] = *store->metadata_under("timer/")->begin();
  const std::string micros = std::to_string(std::stoll(name.substr(name.find('/') + 1)));
  ASSERT_TRUE(store->commit(std::vector<Write>{SetMetadata{name, text, std::nullopt},
                                               SetMetadata{"expiry/r", std::nullopt, micros}}));
  restart_after(59min);
  EXPECT_EQ(run_state(), "waiting");
  EXPECT_TRUE(store->metadata_under("expiry/")->empty());
  pass(1min);
  EXPECT_EQ(run_state(), "failed");
}

}  // namespace
}  // namespace perdure
