#pragma once

#include <functional>

#include "scheduler/commands/request_reads.hpp"

namespace perdure {

// What a run's file holds now.
struct CurrentFile {
  Result<std::shared_ptr<const Dag>> dag = nullptr;
  // If either is set, `dag` says so.
  bool is_pipe = false;
  bool was_descriptor = false;  // Such as /dev/stdin.
};

// Reads and compiles the DAG files that requests need, on a side thread.
class DagFiles {
 public:
  using DagDone = std::function<void(Result<std::shared_ptr<const Dag>>)>;
  // Looks a DAG of the daemon's folder up by its id.
  using FindInFolder = std::function<void(const std::string& id, DagDone)>;

  DagFiles(RequestReads& reads, FindInFolder find) : reads_(reads), find_(std::move(find)) {}

  void find(const std::string& id, DagDone done) const { find_(id, std::move(done)); }
  // {"path", "content"} with the file's text, or {"path", "document"} with its value.
  void compile_submitted(JsonObject file, DagDone done) const;
  // The file that the DAG came from. One that has been moved within the daemon's folder is found by its id.
  void read_again(const Dag& dag, std::function<void(CurrentFile)> done) const;

 private:
  RequestReads& reads_;
  FindInFolder find_;
};

}  // namespace perdure
