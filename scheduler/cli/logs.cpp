// `logs`, and following them.

#include "engine/records/states.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/follow.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

bool tells_of_an_end(const Json& value) {
  const auto state = from_name<TaskState>(json_text(value, "state"));
  return state && has_ended(*state);
}

class LogFollower {
 public:
  LogFollower(Session& session, std::string run, std::string task)
      : session_(session), run_(std::move(run)), task_(std::move(task)) {}

  // Listening comes before reading, so nothing falls between them, and sequence numbers drop what both have.
  Result<Json> follow() {
    for (;;) {
      PERDURE_ASSIGN(
          const auto events,
          session_.listen(
              {{"run", run_}, {"task", task_}, {"type", std::string(kEventsWithText) + ",output"}}));
      PERDURE_ASSIGN(Json logs, session_.get({"runs", run_, "tasks", task_, "logs"},
                                             {{"after", std::to_string(last_)}}));
      for (const Json& entry : items(logs, "entries")) take(entry);
      if (tells_of_an_end(logs) || field(logs, "active") != true) {
        logs.at("entries") = std::move(kept_);
        return logs;
      }
      take_until_an_end(*events);
    }
  }

 private:
  void take_until_an_end(EventReader& events) {
    std::string data;
    for (EventReader::Got got{};
         (got = events.next(data, std::chrono::minutes(1))) != EventReader::Got::kEnd;) {
      const auto event = parse_json(got == EventReader::Got::kEvent ? data : "");
      if (!event) continue;
      if (json_text(*event, "task") == task_)
        json_text(*event, "type") == "delta" ? show_text(*event) : take(*event);
      if (tells_of_an_end(*event) || json_text(*event, "type") == "released") return;
    }
  }

  // Answers that are written at the same time take turns, each time on a new line.
  void show_text(const Json& delta) {
    const Terminal& terminal = session_.console.json ? session_.console.err : session_.console.out;
    const std::uint64_t step = count_in(delta, "step");
    if (std::exchange(writing_step_, step) != step && std::exchange(mid_line_, false)) terminal.write("\n");
    if (field(delta, "reset") == true) {
      const Json note =
          JsonObject{{"time", field(delta, "time")},
                     {"message", "step " + std::to_string(step) + " broke off, so its text above is void"}};
      terminal.write(render_log_entry(note, terminal, mid_line_));
    }
    if (json_text(delta, "text").empty()) return;
    terminal.write(render_log_entry(JsonObject{{"type", "output"}, {"message", field(delta, "text")}},
                                    terminal, mid_line_));
  }

  void take(const Json& entry) {
    boost::json::error_code ignored;
    const auto sequence = field(entry, "sequence").to_number<std::uint64_t>(ignored);
    if (sequence <= last_) return;
    last_ = sequence;
    const Console& console = session_.console;
    const Terminal& terminal = console.json ? console.err : console.out;
    terminal.write(render_log_entry(entry, terminal, mid_line_));
    if (console.json) kept_.push_back(entry);
  }

  Session& session_;
  std::string run_;
  std::string task_;
  std::uint64_t last_ = 0;
  std::uint64_t writing_step_ = 0;
  bool mid_line_ = false;
  JsonArray kept_;
};

}  // namespace

Result<ExitCode> do_logs(Session& session, const Arguments& arguments) {
  const std::string run = *arguments.one("RUN");
  const std::string task = *arguments.one("TASK");
  PERDURE_ASSIGN(const Json logs, arguments.has("--follow")
                                      ? LogFollower(session, run, task).follow()
                                      : session.get({"runs", run, "tasks", task, "logs"}));
  return show_reply(session, logs, render_logs);
}

}  // namespace perdure
