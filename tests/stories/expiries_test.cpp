#include <fmt/core.h>

#include "tests/stories/served.hpp"

namespace perdure {
namespace {

// More runs than one read of the store, or one batch of wakings, takes.
class ManyExpiries : public Served {
 protected:
  static constexpr std::size_t kRuns = 1100;

  void start_waiting_runs() {
    put("wait", R"(
models: {main: {api: scripted, answers: [{calls: [{tool: refund, arguments: {}}]}, Refunded.]}}
tools: {refund: {command: [refund], approval: always}}
agents: {support: {model: main, tools: [refund]}}
tasks: {settle: {agent: support, prompt: Go., on_interrupt: wait, interrupt_timeout: 1h}})");
    serve();
    engine->service.queue_size = 1;  // Runs that wait do not count.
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
  EXPECT_TRUE(store->cells("expiry/")->empty());
}

}  // namespace
}  // namespace perdure
