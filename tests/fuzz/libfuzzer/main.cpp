// Runs the target that PERDURE_FUZZ_TARGET names under libFuzzer. scripts/fuzz.sh gives the options.

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/corpus.hpp"
#include "tests/fuzz/mutator.hpp"
#include "tests/fuzz/targets.hpp"

namespace perdure {
namespace {

const FuzzTarget& chosen_target() {
  static const FuzzTarget chosen = [] {
    const char* name = std::getenv("PERDURE_FUZZ_TARGET");
    for (const FuzzTarget& target : kFuzzTargets) {
      if (name != nullptr && target.name == name) return target;
    }
    fmt::print(stderr, "set PERDURE_FUZZ_TARGET to the name of a folder in tests/fuzz/inputs\n");
    std::_Exit(2);
  }();
  return chosen;
}

}  // namespace
}  // namespace perdure

// NOLINTBEGIN(readability-identifier-naming): libFuzzer requires these names.
extern "C" {

std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t room);

// A broken property is not caught, so the process aborts and libFuzzer saves the input.
int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  perdure::chosen_target().run({data, size});
  return 0;
}

// Half of the changes are libFuzzer's own, which learn from the comparisons that the code makes.
std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room, std::uint32_t seed) {
  static const perdure::FuzzCorpus corpus = perdure::read_fuzz_corpus(perdure::chosen_target().name);
  if (seed % 2 == 0) return LLVMFuzzerMutate(data, size, room);
  std::string input(data, size);
  perdure::InputMutator(corpus.words, seed).mutate(input);
  return input.copy(data, room);
}
}
// NOLINTEND(readability-identifier-naming)
