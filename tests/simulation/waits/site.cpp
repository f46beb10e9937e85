#include "tests/simulation/waits/site.hpp"

#include "tests/simulation/machine.hpp"
#include "tests/simulation/owners/fleet.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

class MachineSite final : public Site {
 public:
  MachineSite(std::uint64_t seed, Sabotage sabotage, Chronicle& chronicle)
      : stage_(seed, sabotage, chronicle) {
    stage_.has_external_steps = false;
    stage_.daemons = 100;  // The first one stores the DAGs.
    stage_.climate.fatal_commits /= 2;
  }

  Onlooker& onlooker() override { return stage_.onlooker; }
  bool has_commands() const override { return has_commands_; }
  void open(Workload workload) override {
    machine_.emplace(stage_, std::move(workload));
    if (has_commands_) stage_.daemons = 50;
  }
  void pass(Duration time) override { machine_->pass(time); }

  void strike() override {
    if (stage_.dice.percent(30)) return machine_->stop();
    stage_.chronicle.count("a crash");
    machine_->crash(stage_.dice.up_to(stage_.dice.one_of<Duration>({0s, 2s, 30s})));
  }

  void calm_down() override {
    stage_.climate = {};
    stage_.daemons = 100;
    if (machine_->is_serving()) return;
    if (has_commands_) stage_.chronicle.count("a daemon after a command's own process");
    machine_->crash({});
  }

  void post(const std::string& user, const std::string& path, const JsonObject& body,
            OnReply on_reply) override {
    stage_.chronicle.tell("api    <- {} {} from {}", path, to_json(body), user);
    const auto tell = [this, path, on_reply = std::move(on_reply)](int status, Json reply) {
      stage_.chronicle.tell(
          "api    -> {}: {} {}", path, status,
          status < 300 ? json_text(reply, "state") : json_text(reply.at("error"), "message"));
      on_reply(status, std::move(reply));
    };
    machine_->send("POST", path, to_json(body), tell, user);
  }

  void audit() override {
    if (machine_->owes_replies()) stage_.chronicle.violate(Guarantee::kEnding, "a request has no reply");
  }

 private:
  Stage stage_;
  const bool has_commands_ = stage_.dice.percent(25);
  std::optional<Machine> machine_;
};

class FleetSite final : public Site {
 public:
  FleetSite(std::uint64_t seed, Sabotage sabotage, Chronicle& chronicle)
      : dice_(seed), database_(clock_, dice_, sabotage, chronicle), onlooker_(chronicle) {
    chronicle.clock = &clock_;
    onlooker_.watch(*database_.store);
  }
  FleetSite(const FleetSite&) = delete;
  FleetSite& operator=(const FleetSite&) = delete;
  ~FleetSite() override { database_.chronicle.clock = nullptr; }

  Onlooker& onlooker() override { return onlooker_; }
  bool has_commands() const override { return false; }
  void open(Workload workload) override { fleet_.emplace(database_, std::move(workload)); }
  void pass(Duration time) override { fleet_->pass(time); }
  void strike() override { fleet_->strike(); }
  void calm_down() override { fleet_->pass(50s); }  // The longest stall or downtime.

  void post(const std::string& user, const std::string& path, const JsonObject& body,
            OnReply on_reply) override {
    fleet_->send(dice_.below(Fleet::kMachines), "POST", path, body, std::move(on_reply), user);
  }

  void audit() override {
    if (fleet_->owes_replies()) database_.chronicle.violate(Guarantee::kEnding, "a request has no reply");
    fleet_->audit();
  }

 private:
  Dice dice_;
  FakeLoop clock_{*parse_timestamp("2026-03-01")};
  SimulatedDatabase database_;
  Onlooker onlooker_;
  std::optional<Fleet> fleet_;
};

}  // namespace

std::unique_ptr<Site> make_site(std::uint64_t seed, bool several_owners, Sabotage sabotage,
                                Chronicle& chronicle) {
  if (several_owners) return std::make_unique<FleetSite>(seed, sabotage, chronicle);
  return std::make_unique<MachineSite>(seed, sabotage, chronicle);
}

}  // namespace perdure
