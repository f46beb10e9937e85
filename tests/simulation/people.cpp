#include "tests/simulation/people.hpp"

#include <fstream>

namespace perdure {
namespace {

std::string describe_status(const Json& status) {
  std::string text = fmt::format("{} is {}:", json_text(status, "run_id"), json_text(status, "state"));
  for (const Json& task : status.at("tasks").as_array()) {
    text += fmt::format(" {}={}", json_text(task, "id"), json_text(task, "state"));
    if (!task.at("error").is_null()) text += fmt::format("({})", json_text(task.at("error"), "type"));
  }
  for (const Json& interrupt : status.at("interrupts").as_array()) {
    text += fmt::format("; {} {} {} {}{}", json_text(interrupt, "id"), json_text(interrupt, "kind"),
                        json_text(interrupt, "task"), json_text(interrupt, "tool"),
                        to_json(interrupt.at("arguments")));
  }
  return text;
}

}  // namespace

People::People(Stage& shared, Machine& engine, std::string folder)
    : stage(shared), machine(engine), folder_(std::move(folder)) {}

void People::save_file(Blueprint blueprint) {
  file_text_ = to_json(dag_document(blueprint));
  stage.evidence.revisions.push_back(std::move(blueprint));
  stage.chronicle.tell("file      {}", file_text_);
  // To truncate a file instead would make some file systems flush it.
  const std::string path = folder_ + "/dag.json";
  std::remove(path.c_str());
  PERDURE_CHECK(std::ofstream(path) << file_text_);
}

void People::start_run(const std::string& run) {
  const JsonObject file{{"path", folder_ + "/dag.json"}, {"content", file_text_}};
  post("run", {Verb::kStart, run}, "runs", {{"run_id", run}, {"file", file}});
}

void People::post(std::string_view action, Instruction instruction, const std::string& path,
                  const JsonObject& body) {
  Evidence& evidence = stage.evidence;
  std::string text = to_json(body);
  stage.chronicle.tell("api    <- {} {}", path, instruction.verb == Verb::kStart ? instruction.run : text);
  instruction.revision = evidence.file().revision;
  instruction.sent_at = evidence.tick();
  Instruction& sent = evidence.instructions.emplace_back(std::move(instruction));
  machine.send("POST", path, std::move(text), [this, &sent, action, path](int status, Json reply) {
    sent.closed_at = stage.evidence.tick();
    sent.accepted = status < 300;
    sent.refused = !sent.accepted;
    stage.chronicle.count(fmt::format("{}: {}", sent.accepted ? "accepted" : "refused", action));
    if (sent.accepted) stage.checker.promises.on_accepted(sent);
    take_reply(path, status, std::move(reply), sent.sent_at);
  });
}

void People::inquire(std::string method, const std::string& path, const JsonObject& body) {
  if (!body.empty()) stage.chronicle.tell("api    <- {} {}", path, to_json(body));
  machine.send(std::move(method), path, to_json(body),
               [this, path, asked_at = stage.evidence.tick()](int status, Json reply) {
                 stage.evidence.tick();
                 take_reply(path, status, std::move(reply), asked_at);
               });
}

void People::take_reply(const std::string& path, int status, Json reply, Moment asked_at) {
  if (status >= 300) {
    const std::string_view type = json_text(reply.at("error"), "type");
    std::string message(json_text(reply.at("error"), "message"));
    if (const std::size_t at = message.find(folder_); at != std::string::npos)
      message.replace(at, folder_.size(), ".");
    stage.chronicle.tell("api    -> {}: {}: {}", path, type, message);
    // A file that the engine will not take would leave a seed with nothing to test.
    if (status == 500 || type == errors::kInvalidDag)
      stage.chronicle.violate(Guarantee::kEnding, "{} was refused: {}", path, message);
  } else if (json_member(reply, "driver") != nullptr) {
    if (stage.chronicle.is_traced()) stage.chronicle.tell("api    -> {}: {}", path, describe_status(reply));
    stage.checker.promises.on_status(reply, asked_at);
    Json& kept = statuses_[std::string(json_text(reply, "run_id"))];
    kept = std::move(reply);
  }
}

Json People::look(const std::string& run) {
  inquire("GET", "runs/" + run, {});
  machine.pass({});
  for (int waits = 0; waits < 6 && machine.owes_replies(); ++waits)
    machine.pass(stage.climate.longest_commit / 4);
  return last_seen(run);
}

}  // namespace perdure
