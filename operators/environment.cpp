#include "operators/environment.hpp"

#include <unistd.h>

#include <utility>

namespace perdure {

Environment::Environment(Variables variables) { replace(std::move(variables)); }

std::shared_ptr<Environment> Environment::of_process() {
  Variables variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return std::make_shared<Environment>(std::move(variables));
}

Environment::Snapshot Environment::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void Environment::replace(Variables variables) {
  Snapshot next = std::make_shared<const Variables>(std::move(variables));
  const std::scoped_lock lock(mutex_);
  current_.swap(next);
}

std::string_view variable_of(const Environment::Variables& variables, std::string_view name) {
  const auto found = variables.find(name);
  return found == variables.end() ? std::string_view() : found->second;
}

}  // namespace perdure
