#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/json.hpp"

namespace perdure {

// Changes an input by words, lines and JSON values, so that most results get past a parser's first checks.
// Equal seeds give equal changes on any machine.
class InputMutator {
 public:
  // The words outlive it.
  InputMutator(const std::vector<std::string>& words, std::uint32_t seed) : words_(words), random_(seed) {}

  // Makes one change.
  void mutate(std::string& input);
  std::size_t below(std::size_t bound) { return random_() % bound; }

 private:
  const std::string& any_word() { return words_[below(words_.size())]; }
  Json any_value();
  void replace_token(std::string& input, std::size_t at);
  void move_line(std::string& input, std::size_t at);
  bool change_json_line(std::string& input, std::size_t at);
  void change_value(Json& root);

  const std::vector<std::string>& words_;
  std::minstd_rand random_;
};

}  // namespace perdure
