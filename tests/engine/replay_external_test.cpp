// The specification of engine/replay/external_paths.hpp. replay_bench.hpp explains the verdicts.

#include <gtest/gtest.h>

#include "engine/replay/external_paths.hpp"
#include "engine/replay/fingerprint.hpp"
#include "tests/engine/replay_bench.hpp"

namespace perdure {
namespace {

// One incarnation of a script that makes these calls in turn, each of which succeeds if it goes. Returns
// "PATH:VERDICT" for each.
std::string run_script(ReplayBench& bench, const std::vector<BenchCall>& calls, bool is_patient = false) {
  bench.restart();
  bench.begin_one({{.path = StepPath::of_plain_task(),
                    .name = "t",
                    .fingerprint = fingerprint_of_arguments("script"),
                    .details = ToolStep()}});
  ExternalPaths paths(bench.log());
  std::string verdicts;
  for (const BenchCall& call : calls) {
    StepRequest request = bench.request_for({}, call);
    request.step.external = true;
    request.step.as<ToolStep>()->given.emplace(call.order);
    request.patient = is_patient;
    const StepPath path = request.step.path = paths.take_free(request.step);
    const std::string word = paths.withdraw_earlier_forms(bench.decision, bench.task(), request)
                                 ? bench.begin_one(request)
                                 : "later";
    word == "later" ? paths.release(path) : paths.claim(path);
    if (word == "go") bench.end(path.text());
    verdicts.append(verdicts.empty() ? "" : " ").append(path.text()).append(":").append(word);
  }
  return verdicts;
}

TEST(ReplayExternal, AScriptThatStartsAgain) {
  const BenchCall one{.order = 1};
  const BenchCall two{.order = 2};
  const BenchCall mail{.tool = "mail"};
  struct Row {
    std::string_view what;
    std::vector<BenchCall> first;
    std::vector<BenchCall> second;
    std::string_view verdicts;
  };
  // clang-format off
  const std::vector<Row> rows{
      {"the same order",       {one, two},  {one, two},       "1.1:replay 1.2:replay"},
      {"another order",        {one, two},  {two, one},       "1.2:replay 1.1:replay"},
      {"it gets further",      {one},       {one, two},       "1.1:replay 1.2:go"},
      {"equal calls, in turn", {one, one},  {one, one, one},  "1.1:replay 1.2:replay 1.3:go"},
      {"another tool first",   {one},       {mail, one},      "1.2:go 1.1:replay"},
      {"a changed call",       {one},       {two},            "1.2:ask"},
      {"a changed read",       {{.effect = ToolEffect::kRead}}, {{.order = 2, .effect = ToolEffect::kRead}}, "1.2:go"},
      {"another key",          {{.key = "a"}}, {{.order = 2, .key = "b"}}, "1.2:go"},
      {"only the key changed", {{.key = "a"}}, {{.key = "b"}}, "1.2:ask"}};
  // clang-format on
  for (const Row& row : rows) {
    ReplayBench bench;
    run_script(bench, row.first);
    EXPECT_EQ(run_script(bench, row.second), row.verdicts) << row.what;
  }
}

TEST(ReplayExternal, APatientCallWaitsForTheRecordedOnes) {
  ReplayBench bench;
  run_script(bench, {{.order = 1}});
  EXPECT_EQ(run_script(bench, {{.order = 2}, {.order = 1}, {.order = 2}}, true),
            "1.2:later 1.1:replay 1.2:go");
}

}  // namespace
}  // namespace perdure
