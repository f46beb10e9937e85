#include <fcntl.h>
#include <fmt/core.h>

#include <csignal>

#include "tests/operators/live_fixture.hpp"

namespace perdure {
namespace {

using Commands = LiveFixture;

TEST_F(Commands, RunInTheDagsFolderWithTheirArgumentsInputAndVariables) {
  write_file("show",
             "#!/bin/sh\necho \"$1|$(cat)|$(pwd -P)|$A|$PERDURE_RUN_ID $PERDURE_TASK_ID "
             "$PERDURE_ATTEMPT $PERDURE_IDEMPOTENCY_KEY\"\n");
  set_variable("A", "inherited");
  ToolCall call = command({"./show", "a b; `c`"}, "in");
  std::get<ProcessTarget>(call.target).env = {{"A", {text_piece("own")}}};
  call.run_id = "r1";
  call.task_id = "t";
  call.attempt = 2;
  call.idempotency_key = "k";
  const ToolReply reply = run(call);
  EXPECT_EQ(verdict(reply), "succeeded");
  EXPECT_EQ(reply.output, "a b; `c`|in|" + folder_.string() + "|own|r1 t 2 k\n");

  set_variable("PERDURE_IDEMPOTENCY_KEY", "outer");
  ToolCall look = shell("echo ${A-none} ${PERDURE_IDEMPOTENCY_KEY-none}");
  EXPECT_EQ(run(look).output, "none none\n");
  look.access = std::make_shared<WorkerAccess>();  // That makes it a task's.
  EXPECT_EQ(run(look).output, "inherited none\n");
}

TEST_F(Commands, InheritNoDescriptorsAndNoSignalSettings) {
  const Descriptor leaked(open("/dev/null", O_RDONLY));
  const auto before = std::signal(SIGPIPE, SIG_IGN);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  EXPECT_EQ(run(command({"ls", "/proc/self/fd"})).output, "0\n1\n2\n3\n");  // 3 is the listing itself.
  EXPECT_EQ(run(command({"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"})).output,
            "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
  pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
  std::signal(SIGPIPE, before);
}

TEST_F(Commands, ThatCannotStartSayWhy) {
  write_file("beside", "#!/bin/sh\n");
  write_file("plain", "#!/bin/sh\n", false);
  write_file("bare", "echo hi\n");
  write_file("crlf", "#!/usr/bin/env sh\r\necho hi\r\n");
  write_file("bom", "\xEF\xBB\xBF#!/bin/sh\n");
  write_file("orphan", "#!/no/such/python\n");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"no-such-program"}, "cannot run \"no-such-program\": it was not found on the PATH"},
      {{"beside"}, "write ./beside"},
      {{"echo hi"}, "each argument as an item"},
      {{""}, "its name is empty"},
      {{"./absent"}, folder_.string() + "/absent was not found"},
      {{"./plain"}, "chmod +x"},
      {{"/usr"}, "is a folder"},
      {{"./bare"}, "no #! line"},
      {{"./crlf"}, "CRLF"},
      {{"./bom"}, "byte-order mark"},
      {{"./orphan"}, "(#!/no/such/python) was not found"},
      {{"echo", std::string(4 * Limits::kMiB, 'a')}, "too long"},
      {{"echo", std::string("a\0b", 3)}, "NUL"},
  };
  for (const auto& [argv, message] : cases) {
    const ToolReply reply = run(command(argv));
    EXPECT_EQ(verdict(reply), "not_sent permanent ConfigurationError") << message;
    EXPECT_TRUE(contains(reply.failure.message, message));
  }
  std::filesystem::remove_all(folder_);
  EXPECT_TRUE(contains(run(command({"true"})).failure.message, "the DAG's folder"));
}

TEST_F(Commands, AreJudgedByHowTheyEnd) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"echo out; echo why >&2; exit 3", "errored", "\"/bin/sh\" exited with code 3: why"},
      {"exit 199", "refused", "code 199"},
      {"exit 130", "errored", "code 130"},
      {"kill -KILL $$", "unknown", "was killed by SIGKILL"},
      {"sh -c 'kill -KILL $$'; exit $?", "unknown", "code 137"},
      {"exit 143", "unknown", "SIGTERM"},
      {"exit 139", "unknown", "SIGSEGV"},
      {"exit 134", "unknown", "SIGABRT"},
      {"seq 100000 >&2; exit 1", "errored", "99999\n100000"},
  };
  for (const auto& [script, delivery, message] : cases) {
    const ToolReply reply = run(shell(script));
    EXPECT_EQ(verdict(reply), delivery + " transient CommandFailedError") << script;
    EXPECT_TRUE(contains(reply.failure.message, message));
    EXPECT_LT(reply.failure.message.size(), 2200U);
  }
}

TEST_F(Commands, MayReadAllOrNoneOfALargeInput) {
  const std::string input(3 * Limits::kMiB, 'x');
  EXPECT_TRUE(run(shell("tee /dev/stderr", input)).output == input);
  EXPECT_TRUE(last_log() == input);
  EXPECT_EQ(run(shell("exec <&-; sleep 0.05; echo ok", input)).output, "ok\n");
}

TEST_F(Commands, MayPrintUpToThePayloadLimit) {
  const auto printing = [&](std::size_t bytes) { return shell(fmt::format("head -c {} /dev/zero", bytes)); };
  EXPECT_EQ(run(printing(Limits::kPayloadBytes)).output.size(), Limits::kPayloadBytes);
  EXPECT_EQ(verdict(run(printing(Limits::kPayloadBytes + 1))), "unknown permanent PayloadTooLargeError");
  EXPECT_EQ(verdict(run(command({"yes"}))), "unknown permanent PayloadTooLargeError");

  ToolCall dropped = printing(Limits::kPayloadBytes + 1);
  dropped.keep_output = false;
  const ToolReply reply = run(dropped);
  EXPECT_EQ(verdict(reply) + reply.output, "succeeded");
}

TEST_F(Commands, LogUpToTheLimitAndStillReportTheirLastWords) {
  const std::string fill = fmt::format("head -c {} /dev/zero >&2", Limits::kLogBytesPerCall);
  run(shell(fill));
  EXPECT_EQ(last_log().size(), Limits::kLogBytesPerCall);
  const ToolReply reply = run(shell(fill + "; printf ! >&2; exit 1"));
  EXPECT_EQ(last_log().substr(Limits::kLogBytesPerCall),
            "...\n[the rest of this log is left out: one call may log 8 MiB]\n");
  EXPECT_TRUE(reply.failure.message.ends_with("!"));
}

TEST_F(Commands, LogTheirOutputOnlyWhenAsked) {
  ToolCall call = shell(R"(printf 'out\377')");
  EXPECT_TRUE(run(call).output.ends_with("not text. Each is shown as U+FFFD.]\nout\uFFFD"));
  EXPECT_EQ(last_log(), "");
  call.log_output = true;
  run(call);
  EXPECT_EQ(last_log(), "out\uFFFD");
}

TEST_F(Commands, GetSecretsAndNeverShowThem) {
  // The second half is printed only once the first has been read and the log flushed.
  ToolCall call = shell(R"(mkfifo go; in=$(cat); echo "$in ${#in}"; printf 'see %s' "${in%% *}" >&2
                           read -r _ < go; echo " ${in#* }." >&2; exit 1)");
  std::get<ProcessTarget>(call.target).input = {secret_piece("TOKEN")};
  Pending& pending = start(call);
  run_until([&] { return !pending.log.empty(); });
  write_file("go", "\n", false);
  const ToolReply reply = wait(pending);
  EXPECT_EQ(reply.output, "***[masked:TOKEN] 15\n");
  EXPECT_EQ(pending.log, (std::vector<std::string>{"see ", "***[masked:TOKEN].\n"}));
  EXPECT_TRUE(contains(reply.failure.message, ": see ***[masked:TOKEN]."));
  EXPECT_EQ(operators_->mask(*dag_, std::string("a ") + kToken), "a ***[masked:TOKEN]");
}

TEST_F(Commands, ReadSecretsAsTheyLeave) {
  ToolCall call = shell("touch ran; echo $0");
  std::get<ProcessTarget>(call.target).argv.push_back({secret_piece("LATE")});
  EXPECT_TRUE(contains(run(call).failure.message, "LATE is not set"));
  set_variable("LATE", "");
  EXPECT_EQ(verdict(run(call)), "not_sent permanent MissingSecretError");
  EXPECT_FALSE(std::filesystem::exists(folder_ / "ran"));

  call.delay = std::chrono::milliseconds(1);
  Pending& pending = start(call);
  set_variable("LATE", "now");
  EXPECT_EQ(wait(pending).output, "now\n");
}

}  // namespace
}  // namespace perdure
