#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "scheduler/api/router.hpp"
#include "tests/stories/fake_world.hpp"
#include "tests/support/values.hpp"

namespace perdure {

using namespace std::chrono_literals;

// The production engine, runtime and API on a fake clock and a fake world. The run is called "r".
class Story : public testing::Test {
 protected:
  // What dies in a crash.
  struct Engine {
    Engine(Timestamp now, Store& store, World& world);
    FakeLoop loop;
    FakeCommitter committer;
    FakeOperators operators;
    std::optional<Error> fatal;
    Runtime runtime;
    Service service;
    Router router;
  };

  Story();
  ~Story() override;

  // Forgets the store and the world too.
  void start_over(std::string_view now = "2026-03-01");
  void crash();
  void pass(Duration time) { engine->loop.run_for(time); }

  // A request lets a second pass. It returns the reply, or null if there was none by then.
  Json post(const std::string& path, std::string_view body = "{}");

  Json peek(const std::string& path) { return send("GET", path, "", {}); }

  void write_dag(std::string text);
  // Replaces text in the DAG file.
  void edit(std::string_view before, std::string_view after);
  void start(std::string text);
  Json retry(std::string_view body = "{}") { return post("runs/r/retry", body); }
  Json clear(std::string_view body = "{}") { return post("runs/r/clear", body); }
  Json resume() { return post("runs/r/resume"); }
  Json resolve_first(std::string_view outcome);
  Json approve(int number, std::string_view body = "{}", const std::string& run = "r") {
    return post("interrupts/" + run + "-i" + std::to_string(number) + "/approve", body);
  }
  Json reject(int number, std::string_view body = "{}") {
    return post("interrupts/r-i" + std::to_string(number) + "/reject", body);
  }

  Json status() { return peek("runs/r"); }
  std::string run_state() { return std::string(json_text(status(), "state")); }
  Json task(std::string_view id);
  std::string state(std::string_view id) { return std::string(json_text(task(id), "state")); }
  // "Type: message", or "" if it has none.
  std::string error(std::string_view id);
  JsonArray inbox() { return peek("interrupts").at("interrupts").as_array(); }
  Json journal(const std::string& id) { return peek("runs/r/tasks/" + id + "/journal"); }
  // Such as "main:replayed lookup:live", in the order of the steps.
  std::string steps(const std::string& id);
  static std::string refusal_of(const Json& reply);

  World world;
  std::string folder;
  std::unique_ptr<Store> store;
  std::unique_ptr<Engine> engine;

 private:
  Json send(std::string method, const std::string& path, std::string_view body, Duration wait);

  std::string dag_text_;
};

}  // namespace perdure
