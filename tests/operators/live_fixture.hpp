#pragma once

#include <gtest/gtest.h>
#include <poll.h>

#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>

#include "operators/live/live_operators.hpp"
#include "operators/process/session.hpp"
#include "operators/scoped_timer.hpp"
#include "tests/support/values.hpp"

namespace perdure {

inline Piece text_piece(std::string text) { return {PieceKind::kText, std::move(text)}; }
inline Piece secret_piece(std::string name) { return {PieceKind::kSecret, std::move(name)}; }

// Whether the process has ended, or does so within the wait.
inline bool process_is_gone(pid_t id, int wait_millis = 0) {
  const Descriptor process = open_process(id);
  pollfd ended{.fd = process.number(), .events = POLLIN};
  return !process || poll(&ended, 1, wait_millis) > 0;
}

// Live operators for a DAG in a folder of its own, which has the secret TOKEN.
class LiveFixture : public testing::Test {
 protected:
  static constexpr const char* kToken = "s3cr3t \"to/ken\"";

  struct Pending {
    Operators::CallId id = 0;
    std::vector<std::string> log;
    std::optional<ToolReply> reply;
  };

  LiveFixture() {
    std::string pattern = std::filesystem::canonical(testing::TempDir()) / "operators-XXXXXX";
    folder_ = mkdtemp(pattern.data());
    dag_->source.path = folder_ / "dag.yaml";
    dag_->secret_names.secrets = {"TOKEN"};
  }
  ~LiveFixture() override { std::filesystem::remove_all(folder_); }

  void set_variable(const std::string& name, std::string value) {
    Environment::Variables variables = *environment_->snapshot();
    variables[name] = std::move(value);
    environment_->replace(std::move(variables));
  }

  void write_file(const std::string& name, const std::string& content, bool executable = true) const {
    std::ofstream(folder_ / name) << content;
    if (executable) std::filesystem::permissions(folder_ / name, std::filesystem::perms::owner_all);
  }

  ToolCall command(const std::vector<std::string>& argv, std::string input = {}) const {
    ProcessTarget target{.input = {text_piece(std::move(input))}};
    for (const std::string& argument : argv) target.argv.push_back({text_piece(argument)});
    return {.dag = dag_, .target = std::move(target)};
  }
  ToolCall shell(const std::string& script, std::string input = {}) const {
    return command({"/bin/sh", "-c", script}, std::move(input));
  }

  Pending& start(ToolCall call) {
    Pending& pending = pending_.emplace_back();
    pending.id = operators_->call(
        std::move(call),
        [this, &pending](std::string text) {
          pending.log.push_back(std::move(text));
          loop_.stop();
        },
        [this, &pending](ToolReply reply) {
          EXPECT_FALSE(pending.reply) << "answered twice";
          pending.reply = std::move(reply);
          loop_.stop();
        });
    EXPECT_FALSE(pending.reply) << "answered from inside call()";
    return pending;
  }

  // The condition is checked whenever the loop is stopped, as it is by each log and reply.
  void run_until(const std::function<bool()>& condition) {
    ScopedTimer patience(loop_);
    patience.start(std::chrono::minutes(2), [] { check_failed("the test ends", __FILE__, __LINE__); });
    while (!condition()) loop_.run();
  }

  ToolReply wait(Pending& pending) {
    run_until([&] { return pending.reply.has_value(); });
    return pending.reply.value_or(ToolReply{});
  }
  ToolReply run(ToolCall call) { return wait(start(std::move(call))); }

  std::string last_log() const {
    std::string whole;
    for (const std::string& piece : pending_.back().log) whole += piece;
    return whole;
  }

  // Such as "unknown transient TimeoutError".
  static std::string verdict(const ToolReply& reply) {
    constexpr auto kDeliveries = names("succeeded", "not_sent", "refused", "objected", "errored", "unknown");
    std::string text(kDeliveries.at(static_cast<std::size_t>(reply.delivery)));
    if (reply.delivery == Delivery::kSucceeded) return text;
    return text + " " + std::string(name_of(reply.failure.cause)) + " " + reply.failure.type;
  }

  std::filesystem::path folder_;
  std::shared_ptr<Dag> dag_ = std::make_shared<Dag>();
  std::shared_ptr<Environment> environment_ =
      std::make_shared<Environment>(Environment::Variables{{"PATH", "/usr/bin:/bin"}, {"TOKEN", kToken}});
  AsioLoop loop_;
  std::deque<Pending> pending_;
  std::unique_ptr<Operators> operators_ = *make_live_operators(loop_, environment_);
};

}  // namespace perdure
