#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>
#include <sstream>

#include "operators/process/watchdog.hpp"
#include "tests/operators/live_fixture.hpp"

namespace perdure {
namespace {

class StoppingCommands : public LiveFixture {
 protected:
  // Leaves a child in the script's own group and one in another, and logs their ids and its own.
  static constexpr const char* kFamily =
      "mkfifo ready; sleep 600 & a=$!; timeout 600 sh -c 'echo $$ > ready; exec sleep 600' & "
      "echo $$ $a $! $(cat ready) >&2; rm ready; ";

  Pending& start_until_it_logs(const std::string& script) {
    Pending& pending = start(shell(script));
    run_until([&] { return !pending.log.empty(); });
    return pending;
  }

  static std::size_t count_gone(const std::string& ids, int wait_millis = 0) {
    std::istringstream list(ids);
    std::size_t gone = 0;
    for (pid_t id = 0; list >> id;) gone += process_is_gone(id, wait_millis) ? 1U : 0U;
    return gone;
  }

  static std::string watchdog_id() {
    std::ifstream children(fmt::format("/proc/self/task/{}/children", getpid()));
    for (std::string id; children >> id;) {
      std::ostringstream line;
      line << std::ifstream("/proc/" + id + "/cmdline").rdbuf();
      if (line.str().find("perdure-watchdog") != std::string::npos) return id;
    }
    return {};
  }
};

TEST_F(StoppingCommands, StragglersDieWithTheirCommand) {
  const ToolReply reply = run(shell(std::string(kFamily) + "echo done"));
  EXPECT_EQ(verdict(reply) + " " + reply.output, "succeeded done\n");
  EXPECT_EQ(count_gone(last_log()), 4U);
}

TEST_F(StoppingCommands, ADaemonThatHoldsThePipesIsNotWaitedFor) {
  const ToolReply reply =
      run(shell("mkfifo ready; setsid sh -c 'echo $$ > ready; exec sleep 600' & cat ready"));
  ASSERT_EQ(verdict(reply), "succeeded");
  EXPECT_EQ(kill(std::stoi(reply.output), SIGKILL), 0);
}

TEST_F(StoppingCommands, ATimeoutIsAnUnknownOutcome) {
  ToolCall call = command({"sleep", "600"});
  call.timeout = std::chrono::milliseconds(20);
  const ToolReply reply = run(call);
  EXPECT_EQ(verdict(reply), "unknown transient TimeoutError");
  EXPECT_EQ(reply.failure.message, "\"sleep\" timed out after 20ms");
}

TEST_F(StoppingCommands, AllAreGoneBeforeTheAnswerEvenIfTheyIgnoreSigterm) {
  for (const std::string trap : {"", "trap '' TERM; "}) {
    Pending& pending = start_until_it_logs(trap + kFamily + "wait");
    const std::string ids = last_log();
    EXPECT_EQ(count_gone(ids), 0U);
    operators_->kill(pending.id);
    EXPECT_EQ(verdict(wait(pending)), "unknown transient WorkerLostError");
    EXPECT_EQ(count_gone(ids), 4U);
  }
}

TEST_F(StoppingCommands, AGrandchildMayCleanUpAfterItsParentHasDied) {
  Pending& pending = start_until_it_logs(
      "(trap 'sleep 0.05; touch clean; exit' TERM; sleep 600 & echo up >&2; wait) & wait");
  operators_->kill(pending.id);
  wait(pending);
  EXPECT_TRUE(std::filesystem::exists(folder_ / "clean"));
}

TEST_F(StoppingCommands, ExitingWithZeroCountsOnlyBeforeTheSignal) {
  Pending& polite = start_until_it_logs("trap 'exit 0' TERM; sleep 600 & echo up >&2; wait");
  operators_->kill(polite.id);
  EXPECT_EQ(verdict(wait(polite)), "unknown transient WorkerLostError");

  Pending& finished = start_until_it_logs("mkfifo go; echo $$ >&2; cat go");
  write_file("go", "done", false);
  ASSERT_EQ(count_gone(last_log(), 60'000), 1U);
  operators_->kill(finished.id);
  EXPECT_EQ(verdict(wait(finished)), "succeeded");
}

TEST_F(StoppingCommands, WindingDownSparesWhatRunsAndWithdrawsWhatWaits) {
  ToolCall later = shell("touch ran");
  later.delay = std::chrono::hours(1);
  Pending& delayed = start(later);
  Pending& running = start(shell("sleep 0.05"));
  operators_->wind_down(delayed.id);
  operators_->kill(delayed.id);
  operators_->wind_down(running.id);
  EXPECT_FALSE(delayed.reply);
  EXPECT_EQ(verdict(wait(delayed)), "not_sent transient WorkerLostError");
  EXPECT_EQ(verdict(wait(running)), "succeeded");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "ran"));
  operators_->kill(running.id);
}

TEST_F(StoppingCommands, CallsBeyondTheLimitQueueWithoutUsingTheirTimeout) {
  for (std::size_t i = 1; i < Limits::kChildProcesses; ++i) start(command({"sleep", "600"}));
  Pending& last = start(shell("trap '' TERM; echo up >&2; exec sleep 600"));
  Pending& withdrawn = start(shell("touch ran"));
  ToolCall brief = command({"true"});
  brief.timeout = std::chrono::seconds(1);  // Less than the wait for `last` to be killed.
  Pending& queued = start(brief);
  run_until([&] { return !last.log.empty(); });
  EXPECT_FALSE(queued.reply);
  operators_->wind_down(withdrawn.id);
  operators_->kill(last.id);
  EXPECT_EQ(verdict(wait(withdrawn)), "not_sent transient WorkerLostError");
  EXPECT_EQ(verdict(wait(queued)), "succeeded");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "ran"));
}

TEST_F(StoppingCommands, DestroyingTheOperatorsKillsThemUnanswered) {
  const Pending& pending = start_until_it_logs(std::string(kFamily) + "wait");
  const std::string ids = last_log() + watchdog_id();
  const Pending& refused = start(command({"./absent"}));
  operators_.reset();
  EXPECT_EQ(count_gone(ids, 60'000), 5U);
  loop_.post([this] { loop_.stop(); });
  loop_.run();
  EXPECT_FALSE(pending.reply || refused.reply);
}

TEST_F(StoppingCommands, NoneSurvivesAKilledEngineEvenAfterItsWatchdogWasKilled) {
  const pid_t engine = fork();
  if (engine == 0) {
    AsioLoop loop;
    const auto operators = *make_live_operators(loop, environment_);
    const auto ignore = [](const auto&) {};
    std::string ids;
    operators->call(
        shell(std::string(kFamily) + "wait"), [&](const std::string& log) { ids = log, loop.stop(); },
        ignore);
    loop.run();
    const std::string first = watchdog_id();
    kill(std::stoi(first), SIGKILL);
    count_gone(first, 60'000);
    operators->call(command({"true"}), ignore, [&](const ToolReply&) { loop.stop(); });
    loop.run();
    write_file("ids", ids + watchdog_id());
    kill(getpid(), SIGKILL);
  }
  reap_child(engine);
  std::ostringstream ids;
  ids << std::ifstream(folder_ / "ids").rdbuf();
  EXPECT_EQ(count_gone(ids.str(), 60'000), 5U);
}

TEST_F(StoppingCommands, TheWatchdogFindsAChildWhoseIdItNeverHeardAndSparesReleasedOnes) {
  const Command sleeper{.folder = "/", .program = "/bin/sleep", .argv = {"sleep", "600"}};
  const Pipe pipe = *open_pipe();
  const std::array streams = {pipe.read_end.number(), pipe.write_end.number(), pipe.write_end.number()};
  const pid_t released = *spawn_session(sleeper, {-1, -1, -1});
  pid_t unheard = 0;
  {
    Watchdog watchdog;
    watchdog.guard(released);
    watchdog.release(released);
    ASSERT_TRUE(watchdog.announce(streams));
    unheard = *spawn_session(sleeper, streams);
  }
  for (const auto& [child, signal] : {std::pair(unheard, SIGKILL), std::pair(released, SIGTERM)}) {
    kill(child, SIGTERM);
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_EQ(WTERMSIG(status), signal);
  }
}

}  // namespace
}  // namespace perdure
