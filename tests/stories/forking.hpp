#pragma once

#include <fmt/format.h>

#include "engine/commands/rehearsal.hpp"
#include "engine/dag/params.hpp"
#include "scheduler/runtime/dag_file.hpp"
#include "tests/stories/story.hpp"

namespace perdure {

// A story that forks and replays its runs.
template <class Base>
class Forking : public Base {
 protected:
  // Of the file as it is now. `members` are more of the request's, each after a comma.
  Json fork_as(const std::string& id, std::string_view members = "", const std::string& source = "r") {
    JsonObject body = json_of(fmt::format(R"({{"run_id": "{}"{}}})", id, members)).as_object();
    body["file"] = JsonObject{{"path", path()}, {"content", *read_input_file(path())}};
    const Json reply = this->post("runs/" + source + "/fork", to_json(body));
    return Base::refusal_of(reply).empty() ? this->peek("runs/" + id) : reply;
  }
  std::string path() const { return this->folder + "/dag.yaml"; }

  // Such as "settle:success report:success".
  static std::string states_of(const Json& status) {
    if (json_member(status, "tasks") == nullptr) return to_json(status);
    std::string text;
    for (const Json& task : status.at("tasks").as_array())
      text +=
          fmt::format("{}{}:{}", text.empty() ? "" : " ", json_text(task, "id"), json_text(task, "state"));
    return text;
  }
  static std::string first_error_of(const Json& status) { return Base::refusal_of(status.at("tasks").at(0)); }

  std::string steps_of(const std::string& run, const std::string& task = "settle") {
    const Json journal = this->peek("runs/" + run + "/tasks/" + task + "/journal");
    std::string text;
    for (const Json& step : journal.at("steps").as_array()) {
      text += fmt::format("{}{}:{}", text.empty() ? "" : " ",
                          json_text(step, json_text(step, "kind") == "approval" ? "kind" : "name"),
                          json_text(step, "status"));
    }
    return text;
  }
  std::string changes_to(const std::string& run) {
    return to_json(this->peek("runs/r/diff/" + run).at("changed"));
  }

  ReplayVerdict replay_verdict(const std::string& run = "r") {
    RunReader reader(*this->store);
    const std::shared_ptr<Run> source = *reader.snapshot(run);
    for (Task& task : source->tasks) PERDURE_CHECK(reader.load_steps(*source, task));
    const std::shared_ptr<const Dag> file = *valid_dag(load_dag_file(path()));
    return replay_run(source, {file, *resolve_params(*file, params_for_fork(*source, *file, {}))});
  }
  // Of the file as it is now: "same", or the difference.
  std::string replayed(const std::string& run = "r") {
    const std::optional<ReplayDifference> difference = replay_verdict(run).difference;
    return difference ? fmt::format("{} {}: {}\n{}", difference->task, difference->step, difference->summary,
                                    difference->diff)
                      : "same";
  }
};

}  // namespace perdure
