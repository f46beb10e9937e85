#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

class Fallback : public Served {
 protected:
  static std::string chained() {
    return edited(edited(kSupportDag, "retries: 3", "retries: 0"), "    answers:",
                  "    fallback: spare\n    price: {input: 1000, output: 0}\n    answers: &all") +
           "\n";
  }
  void start_chain() {
    start(
        edited(chained(), "tools:\n",
               "  spare: {api: scripted, answers: *all, fallback: last, price: {input: 100000, output: 0}}\n"
               "  last: {api: scripted, answers: *all}\ntools:\n"));
  }
  std::string foreign_turns(const std::string& request) {
    std::string marks;
    for (const Turn& turn : world.sent.at(request).turns) marks += turn.from_another_model ? "x" : "-";
    return marks;
  }
  const Failure down{FailureClass::kTransient, errors::kModelUnavailable, "down"};
  const Failure spent = permanent({errors::kModelQuota, "spent"});
};

TEST_F(Fallback, StandsInForOneTurnAtItsOwnPrice) {
  world.model_failures["main:2"] = {down};
  start_chain();
  EXPECT_EQ(world.requests, (std::vector<std::string>{"main:1", "main:2", "spare:2", "main:3"}));
  EXPECT_EQ(task("settle").at("attempts"), 1);
  EXPECT_EQ(status().at("usage").at("cost"), 1.02);
}

TEST_F(Fallback, ItsAnswersReplayAndEachModelGetsOnlyItsOwnEcho) {
  world.model_failures["main:2"] = {spent};
  world.model_failures["main:3"] = {permanent({errors::kModelAuthentication, ""}), down};
  start_chain();
  EXPECT_EQ(world.asked("spare:3"), 0);
  crash();
  retry();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.asked("main:2") + world.asked("spare:2"), 2);
  EXPECT_EQ(foreign_turns("main:3"), "-x");
  EXPECT_EQ(foreign_turns("spare:3"), "x-");
}

TEST_F(Fallback, AChainThatFailsIsWorthRetryingIfAnyOfItMayRecover) {
  world.model_failures = {{"main:1", {spent}}, {"spare:1", {down}}, {"last:1", {spent}}};
  start_chain();
  EXPECT_EQ(error("settle"),
            "ModelUnavailableError: spent; then its fallback, down; then its fallback, spent");
  EXPECT_EQ(task("settle").at("error").at("retryable"), true);
}

TEST_F(Fallback, IsNotForAnAnswerThatWasAtFault) {
  world.model_failures["main:1"] = {{FailureClass::kModelAtFault, errors::kModelRefusal, ""}};
  start_chain();
  EXPECT_EQ(world.requests.size(), 1U);
}

}  // namespace
}  // namespace perdure
