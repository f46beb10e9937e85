#include "tests/stories/story.hpp"

#include <filesystem>
#include <fstream>

#include "engine/base/text.hpp"
#include "journal/memory/memory_store.hpp"
#include "tests/stories/dags.hpp"

namespace perdure {
namespace {

struct KeptReply final : Responder {
  void send(ApiResponse response) override { body = json_of(response.body); }
  std::shared_ptr<EventStream> open_stream(std::function<void()> /*on_closed*/) override { return nullptr; }
  Json body;
};

}  // namespace

Story::Engine::Engine(Timestamp now, Store& store, World& world)
    : loop(now),
      committer(loop, store),
      operators(loop, world),
      runtime(loop, store, committer, operators, {.on_fatal = [this](const Error& error) { fatal = error; }}),
      service(runtime),
      router(service) {
  PERDURE_CHECK(service.load());
}

Story::Story() : folder(testing::TempDir() + "perdure-story-XXXXXX") {
  PERDURE_CHECK(::mkdtemp(folder.data()) != nullptr);
  start_over();
}

Story::~Story() { std::filesystem::remove_all(folder); }

void Story::start_over(std::string_view now) {
  engine.reset();
  world = {};
  store = make_memory_store();
  engine = std::make_unique<Engine>(*parse_timestamp(now), *store, world);
}

void Story::crash() { engine = std::make_unique<Engine>(engine->loop.now(), *store, world); }

Json Story::send(std::string method, const std::string& path, std::string_view body, Duration wait) {
  const auto reply = std::make_shared<KeptReply>();
  engine->router.handle({.method = std::move(method),
                         .path = split("api/v1/" + path, '/'),
                         .body = std::string(body),
                         .local_user = "ana"},
                        reply);
  pass(wait);
  return reply->body;
}

Json Story::post(const std::string& path, std::string_view body) { return send("POST", path, body, 1s); }

void Story::write_dag(std::string text) {
  dag_text_ = std::move(text);
  std::ofstream(folder + "/dag.yaml") << dag_text_;
}

void Story::edit(std::string_view before, std::string_view after) {
  write_dag(edited(dag_text_, before, after));
}

void Story::start(std::string text) {
  write_dag(std::move(text));
  const JsonObject file{{"path", folder + "/dag.yaml"}, {"content", dag_text_}};
  ASSERT_EQ(refusal_of(post("runs", to_json(JsonObject{{"run_id", "r"}, {"file", file}}))), "");
}

Json Story::resolve_first(std::string_view outcome) {
  return post("interrupts/" + json_to_text(inbox().at(0).at("id")) + "/resolve",
              to_json(JsonObject{{"outcome", outcome}}));
}

Json Story::task(std::string_view id) {
  const Json run = status();
  for (const Json& each : run.at("tasks").as_array()) {
    if (json_text(each, "id") == id) return each;
  }
  return nullptr;
}

std::string Story::error(std::string_view id) { return refusal_of(task(id)); }

std::string Story::steps(const std::string& id) {
  const Json all = journal(id);
  std::string text;
  for (const Json& step : all.at("steps").as_array()) {
    const std::string_view name = json_text(step, json_text(step, "kind") == "approval" ? "kind" : "name");
    text.append(text.empty() ? "" : " ").append(name).append(":").append(json_text(step, "status"));
  }
  return text;
}

std::string Story::refusal_of(const Json& reply) {
  const Json* error = json_member(reply, "error");
  if (error == nullptr || error->is_null()) return "";
  return std::string(json_text(*error, "type")).append(": ").append(json_text(*error, "message"));
}

}  // namespace perdure
