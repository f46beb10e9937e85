#pragma once

#include "tests/simulation/machine.hpp"

namespace perdure {

// The people who edit the DAG file and use the API, with the checker listening in.
class People {
 public:
  People(Stage& shared, Machine& engine, std::string folder);

  void save_file(Blueprint blueprint);
  // Starts the run from the file as it is now, or continues it.
  void start_run(const std::string& run);

  // `action` names it in the tallies. The reply is not waited for.
  void post(std::string_view action, Instruction instruction, const std::string& path,
            const JsonObject& body);
  // The same for a request that must change nothing.
  void inquire(std::string method, const std::string& path, const JsonObject& body);
  // Asks for the run's status, and waits a while for it. Returns the last one received, which is null if
  // there has been none.
  Json look(const std::string& run);
  const Json& last_seen(const std::string& run) { return statuses_[run]; }

  Stage& stage;
  Machine& machine;
  Dice& dice = stage.dice;
  std::vector<std::string> runs;

 private:
  void take_reply(const std::string& path, int status, Json reply, Moment asked_at);

  const std::string folder_;
  std::string file_text_;
  std::map<std::string, Json> statuses_;
};

}  // namespace perdure
