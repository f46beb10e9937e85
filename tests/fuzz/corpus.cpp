#include "tests/fuzz/corpus.hpp"

#include <filesystem>
#include <fstream>
#include <sstream>

#include "engine/base/text.hpp"
#include "tests/fuzz/properties.hpp"

namespace perdure {
namespace {

std::string corpus_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

}  // namespace

FuzzCorpus read_fuzz_corpus(std::string_view target) {
  const std::filesystem::path folder = PERDURE_SOURCE_DIR "/tests/fuzz";
  FuzzCorpus corpus;
  for (const auto& file : std::filesystem::directory_iterator(folder / "inputs" / target))
    corpus.inputs.emplace(file.path().filename(), corpus_file(file.path()));

  // A string of the list is one word. A list inside it holds rows of words with spaces between them.
  const Json listed = *parse_json(corpus_file((folder / "words" / target).concat(".json")));
  corpus.words.emplace_back(kFuzzedSecret);
  for (const Json& entry : listed.as_array()) {
    if (entry.is_string()) {
      corpus.words.emplace_back(entry.get_string());
      continue;
    }
    for (const Json& row : entry.as_array()) {
      for (std::string& word : split(row.as_string(), ' ')) corpus.words.push_back(std::move(word));
    }
  }
  return corpus;
}

}  // namespace perdure
