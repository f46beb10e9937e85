#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace perdure {

// The variables that secrets, API keys and proxy settings are read from, and that child processes get.
// Safe to use from any thread.
class Environment {
 public:
  struct Variables : std::map<std::string, std::string, std::less<>> {
    using map::map;

    // By name, what a daemon's env file has now and had before, the latest last. A call that began before a
    // rotation may still print the old value.
    std::map<std::string, std::vector<std::string>, std::less<>> file_values;
    // The names that any DAG of a daemon's folder uses as a secret or an API key.
    std::set<std::string, std::less<>> folder_secrets;
  };
  using Snapshot = std::shared_ptr<const Variables>;

  explicit Environment(Variables variables);
  // A copy of this process's variables as they are now.
  static std::shared_ptr<Environment> of_process();

  // Never changes. A call takes one as it leaves, and keeps it to the end.
  Snapshot snapshot() const;
  void replace(Variables variables);

 private:
  mutable std::mutex mutex_;
  Snapshot current_;
};

// Lists, with commas between, the variables that are masked in every run, whether or not its DAG names them.
inline constexpr const char* kMaskedNamesVariable = "PERDURE_MASK";
// The URL of a shared store. It may hold a password, so it is masked too.
inline constexpr const char* kStoreVariable = "PERDURE_STORE";

// The variable's value, or "" if it is not set.
std::string_view variable_of(const Environment::Variables& variables, std::string_view name);

}  // namespace perdure
