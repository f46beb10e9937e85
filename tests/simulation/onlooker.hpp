#pragma once

#include <functional>
#include <memory>
#include <string>

#include "scheduler/api/router.hpp"
#include "tests/simulation/chronicle.hpp"

namespace perdure {

inline constexpr const char* kSimulatedUser = "ana";

struct ApiListener {
  std::function<void(int status, Json body)> on_reply;
  std::function<void(const Json& event)> on_event;
};

// The path follows "api/v1/".
void send_to_api(Router& router, std::string method, std::string_view path, std::string body,
                 ApiListener listener, std::string user = kSimulatedUser);

// A second process that only reads the store. It gives the API's replies at once, so that asking disturbs
// nothing in the first.
class Onlooker {
 public:
  explicit Onlooker(Chronicle& chronicle);
  Onlooker(const Onlooker&) = delete;
  Onlooker& operator=(const Onlooker&) = delete;
  ~Onlooker();

  void watch(Store& store);
  const Store& store() const;

  // Null if it is refused, which is a violation: only what is known to exist is asked for.
  Json get(std::string_view path);
  // Of "RUN/TASK". It is empty if it is refused.
  Json journal(std::string_view task);
  // What a person would look for in the tool's own records. This is not for the checker.
  std::string idempotency_key_of(const Json& interrupt);

 private:
  struct Process;

  Chronicle& chronicle_;
  std::unique_ptr<Process> process_;
};

}  // namespace perdure
