#pragma once

#include "tests/simulation/climate.hpp"
#include "tests/simulation/onlooker.hpp"
#include "tests/simulation/workload.hpp"

namespace perdure {

// Where the runs are: on a Machine or on a Fleet.
class Site {
 public:
  using OnReply = std::function<void(int status, Json body)>;

  Site() = default;
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  virtual ~Site() = default;

  virtual Onlooker& onlooker() = 0;
  // Whether some of its processes are commands' own, with no daemon beside them.
  virtual bool has_commands() const = 0;
  virtual void open(Workload workload) = 0;
  virtual void pass(Duration time) = 0;
  virtual void strike() = 0;
  // No more faults, and a daemon from now on.
  virtual void calm_down() = 0;
  // `on_reply` runs later, or never if the process dies first.
  virtual void post(const std::string& user, const std::string& path, const JsonObject& body,
                    OnReply on_reply) = 0;
  // When all has ended.
  virtual void audit() = 0;
};

std::unique_ptr<Site> make_site(std::uint64_t seed, bool several_owners, Sabotage sabotage,
                                Chronicle& chronicle);

}  // namespace perdure
