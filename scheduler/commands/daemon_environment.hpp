#pragma once

#include <cstdint>
#include <map>

#include "scheduler/commands/dag_files.hpp"
#include "scheduler/commands/host_mode.hpp"
#include "scheduler/commands/masking.hpp"

namespace perdure {

// A process that goes straight to a shared store does not have the daemons' variables, so by itself it would
// store their secrets in params and notes, and give a run its own settings. It therefore asks them to mask
// the command and to read the DAG's settings, by notices, which the store does not keep. To answer changes
// nothing, so all daemons are asked, every second, until one has answered or none is left.
class DaemonEnvironment {
 public:
  using Done = std::function<void(Result<RunCommand>)>;

  DaemonEnvironment(Runtime& runtime, const HostMode& mode, RequestReads& reads, const DagFiles& files);

  // Gives the command back at once if a daemon would have nothing to add.
  void consult(RunCommand command, Done done);
  // Refuses those that still wait.
  void give_up();

 private:
  struct Question {
    RunCommand command;
    Done done;
    std::string notice;
  };

  // The settings are those of the last DAG.
  void ask_about(Question question, const DagList& dags, bool reads_settings);
  void ask_daemons(const Question& question);
  void ask_again();
  void answer(const std::string& notice);
  void take_answer(const std::string& notice);

  Environment& environment_;
  Coordinator& coordinator_;
  const HostMode& mode_;
  RequestReads& reads_;
  const DagFiles& files_;
  std::map<std::string, Question> questions_;  // By number.
  std::uint64_t asked_ = 0;
};

}  // namespace perdure
