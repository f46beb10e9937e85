#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "engine/base/text.hpp"
#include "tests/fuzz/corpus.hpp"
#include "tests/fuzz/mutator.hpp"
#include "tests/fuzz/targets.hpp"

namespace perdure {
namespace {

class Fuzzed : public testing::TestWithParam<std::size_t> {
 protected:
  testing::AssertionResult survives(std::string_view input) const {
    try {
      target_.run(input);
      return testing::AssertionSuccess();
    } catch (const std::exception& broken) {
      return testing::AssertionFailure() << broken.what() << "\nThe input, percent-encoded:\n"
                                         << percent_encode(input);
    }
  }

  const FuzzTarget target_ = kFuzzTargets.at(GetParam());
  const FuzzCorpus corpus_ = read_fuzz_corpus(target_.name);
};

TEST_P(Fuzzed, SeedsAndKeptFindingsHoldEveryProperty) {
  ASSERT_FALSE(corpus_.inputs.empty());
  for (const auto& [name, input] : corpus_.inputs) EXPECT_TRUE(survives(input)) << "\nin " << name;
}

TEST_P(Fuzzed, SoDoTheirSeededMutations) {
  constexpr std::uint32_t kMutations = 1000;
  InputMutator mutator(corpus_.words, 1);
  for (std::uint32_t number = 0; number < kMutations; ++number) {
    const auto place = static_cast<std::ptrdiff_t>(number % corpus_.inputs.size());
    std::string input = std::next(corpus_.inputs.begin(), place)->second;
    for (std::size_t changes = 1 + mutator.below(3); changes > 0; --changes) mutator.mutate(input);
    ASSERT_TRUE(survives(input));
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Fuzzed, testing::Range(std::size_t{0}, kFuzzTargets.size()),
                         [](const auto& each) { return std::string(kFuzzTargets.at(each.param).name); });

// scripts/fuzz.sh finds the targets by their folders.
TEST(FuzzTargets, AreTheFoldersOfInputs) {
  std::set<std::string> folders;
  for (const auto& folder : std::filesystem::directory_iterator(PERDURE_SOURCE_DIR "/tests/fuzz/inputs"))
    folders.insert(folder.path().filename());
  std::set<std::string> targets;
  for (const FuzzTarget& target : kFuzzTargets) targets.emplace(target.name);
  EXPECT_EQ(folders, targets);
}

}  // namespace
}  // namespace perdure
