#include "tests/fuzz/mutator.hpp"

#include <algorithm>

#include "engine/base/names.hpp"

namespace perdure {
namespace {

constexpr auto kEdgeValues =
    names("null", "true", "false", "0", "1", "-1", "2", "0.5", "-0.0", "1e308", "5e-324", "4294967296",
          "9223372036854775807", "-9223372036854775808", "18446744073709551615", "\"\"", "\" \"", "[]", "{}",
          "[null]", "[{}]", R"("\u0000")", R"("é\r\n\ud83d\ude00")", R"("\\u0068unter2")");

std::size_t start_of_input_line(std::string_view input, std::size_t at) {
  return input.substr(0, at).rfind('\n') + 1;
}

std::size_t end_of_input_line(std::string_view input, std::size_t at) {
  return std::min(input.find('\n', at), input.size());
}

void gather_values(Json& value, std::vector<Json*>& all) {
  all.push_back(&value);
  if (JsonArray* list = value.if_array()) {
    for (Json& item : *list) gather_values(item, all);
  } else if (JsonObject* map = value.if_object()) {
    for (auto& member : *map) gather_values(member.value(), all);
  }
}

}  // namespace

void InputMutator::mutate(std::string& input) {
  const std::size_t at = below(input.size() + 1);
  if (below(2) == 0 && change_json_line(input, at)) return;
  switch (below(9)) {
    case 0: input.erase(at, 1 + below(8)); break;
    case 1: input.replace(at, 1, 1, static_cast<char>(below(256))); break;
    case 2: input.insert(at, any_word()); break;
    case 3: {
      const std::size_t from = below(input.size() + 1);
      input.insert(at, input.substr(from, below(40)));
      break;
    }
    case 4: move_line(input, at); break;
    case 5: {
      // Now and then often enough to pass a limit on nesting.
      const std::string piece = below(2) == 0 ? any_word() : input.substr(at, 1 + below(8));
      for (std::size_t times = below(8) == 0 ? 60 + below(80) : 2; times > 0; --times)
        input.insert(at, piece);
      break;
    }
    default: replace_token(input, at);
  }
}

Json InputMutator::any_value() {
  if (below(2) == 0) return *parse_json(kEdgeValues.at(below(kEdgeValues.size())));
  const std::string& word = any_word();
  auto value = parse_json(word);
  return value ? *std::move(value) : Json(word);
}

void InputMutator::replace_token(std::string& input, std::size_t at) {
  constexpr std::string_view kBetweenTokens = " \n,:=\"'()[]{}";
  const std::size_t from = std::string_view(input).substr(0, at).find_last_of(kBetweenTokens) + 1;
  const std::size_t size = input.find_first_of(kBetweenTokens, at) - from;
  input.replace(from, size, below(4) == 0 ? to_json(any_value()) : any_word());
}

// Drops, repeats or moves it.
void InputMutator::move_line(std::string& input, std::size_t at) {
  const std::size_t from = start_of_input_line(input, at);
  const std::string line = input.substr(from, end_of_input_line(input, at) + 1 - from);
  const std::size_t choice = below(3);
  if (choice != 0) input.erase(from, line.size());
  if (choice != 1) input.insert(start_of_input_line(input, below(input.size() + 1)), line);
}

// For a line that ends in a map or a list.
bool InputMutator::change_json_line(std::string& input, std::size_t at) {
  const std::size_t from = input.find_first_of("{[", start_of_input_line(input, at));
  if (from == std::string::npos) return false;
  const std::size_t size = end_of_input_line(input, from) - from;
  auto value = parse_json(std::string_view(input).substr(from, size));
  if (!value) return false;
  change_value(*value);
  input.replace(from, size, to_json(*value));
  return true;
}

void InputMutator::change_value(Json& root) {
  std::vector<Json*> all;
  gather_values(root, all);
  Json other = below(3) == 0 ? *all[below(all.size())] : any_value();
  Json& chosen = *all[below(all.size())];
  const std::size_t choice = below(4);
  if (JsonObject* map = chosen.if_object(); map != nullptr && choice != 0) {
    if (choice == 1 && !map->empty()) {
      map->erase(map->begin() + below(map->size()));
    } else {
      (*map)[any_word()] = std::move(other);
    }
  } else if (chosen.is_array() && choice != 0) {
    chosen.get_array().push_back(std::move(other));
  } else {
    chosen = std::move(other);
  }
}

}  // namespace perdure
