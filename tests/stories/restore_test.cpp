#include "scheduler/host/restore.hpp"

#include "journal/audit.hpp"
#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

class Restoring : public Served {
 protected:
  // The store as it is now stands for the backup.
  Restored restore_after(Duration lost) {
    const Timestamp backed_up_at = engine->loop.now();
    crash();
    pass(lost);
    const Restored restored = *hold_store(*store, backed_up_at, {"ops", engine->loop.now()});
    restart_after({});
    return restored;
  }
  static std::string gated(std::string_view task_keys) {
    return edited(edited(kSupportDag, "timeout: 1m", "approval: always"), "retries: 3", task_keys);
  }
};

TEST_F(Restoring, NothingStartsUntilResumeWhateverElseIsAsked) {
  world.next["lookup"] = {{.takes = 1h}};
  start(kSupportDag);
  EXPECT_EQ(restore_after(1h).held_runs, 1U);
  start(kSupportDag);
  clear();
  restart_after(1h);
  pass(24h);
  EXPECT_EQ(world.received.size(), 1U);
  EXPECT_EQ(status().at("held"), true);
  EXPECT_EQ(peek("runs").at("runs").at(0).at("held"), true);
  EXPECT_TRUE(contains(json_to_text(status().at("reason")), "backup of 2026-03-01T00:00:01"));

  resume();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(peek("runs").at("runs").at(0).at("held"), false);
  EXPECT_FALSE(audit_trail(**store->read_trail("r"), std::nullopt).fault);
}

TEST_F(Restoring, AnApprovalIsKeptButActsOnlyAfterResume) {
  for (const char* mode : {"on_interrupt: wait", "on_interrupt: fail"}) {
    start_over();
    start(gated(mode));
    restore_after(1h);
    EXPECT_EQ(refusal_of(approve(1)), "");
    restart_after(1h);
    EXPECT_EQ(world.calls("refund"), 0) << mode;
    resume();
    EXPECT_EQ(world.calls("refund"), 1) << mode;
  }
}

TEST_F(Restoring, ARequestOfAHeldRunDoesNotTimeOut) {
  start(gated("on_interrupt: wait, interrupt_timeout: 1h, on_interrupt_timeout: reject"));
  restore_after(2h);
  pass(1h);
  EXPECT_EQ(inbox().size(), 1U);
  EXPECT_EQ(world.asked("main:3"), 0);

  resume();
  EXPECT_EQ(inbox().size(), 0U);
  EXPECT_EQ(world.asked("main:3"), 1);
}

TEST_F(Restoring, ARunThatHadFailedIsHeldSinceItMayHaveBeenRetried) {
  start(gated("on_interrupt: wait"));
  post("runs/r/cancel");
  ASSERT_EQ(run_state(), "cancelled");
  EXPECT_EQ(restore_after(1h).held_runs, 1U);
  const std::size_t received = world.received.size();

  post("runs/r/retry");
  pass(1h);
  EXPECT_EQ(world.received.size(), received);
  resume();
  EXPECT_EQ(run_state(), "waiting");
}

TEST_F(Restoring, ACallThatWasUnderWayHasAnUnknownOutcome) {
  world.next["refund"] = {{.takes = 30s}};
  start(kSupportDag);
  restore_after(1h);
  resume();
  EXPECT_EQ(inbox().at(0).at("kind"), "outcome_unknown");
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Restoring, SchedulesArePausedAndTheLostTicksAreNotCaughtUp) {
  const std::string daily =
      "{schedule: '@daily', start_date: 2026-03-01, catchup: true, tasks: {t: {command: [t]}}}";
  put("old", daily);
  serve();
  pass(1h);
  ASSERT_EQ(world.calls("t"), 1);
  std::ofstream(folder + "/since.yaml") << daily;
  EXPECT_EQ(restore_after(72h).paused_dags, std::vector<std::string>{"old"});
  pass(24h);
  EXPECT_EQ(world.calls("t"), 1);
  EXPECT_EQ(peek("dags/since").at("paused_by"), "ops");

  post("dags/old/unpause");
  post("dags/since/unpause");
  EXPECT_EQ(ticks(), (std::vector<std::string>{"03-01T00:00", "03-05T00:00", "03-05T00:00"}));
  put("later", edited(daily, "catchup: true", "catchup: false"));
  EXPECT_EQ(peek("dags/later").at("paused"), false);
  put("back", daily);  // It may have caught up between the backup and the restore.
  EXPECT_EQ(peek("dags/back").at("paused_by"), "ops");
  EXPECT_EQ(world.calls("t"), 3);
}

}  // namespace
}  // namespace perdure
