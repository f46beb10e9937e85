#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace perdure {

// What the source tree holds for one target.
struct FuzzCorpus {
  std::map<std::string, std::string> inputs;  // By the file's name.
  std::vector<std::string> words;
};

FuzzCorpus read_fuzz_corpus(std::string_view target);

}  // namespace perdure
