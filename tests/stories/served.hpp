#pragma once

#include <fstream>

#include "tests/stories/story.hpp"

namespace perdure {

// A story with a folder of DAGs, and an engine that keeps their time.
class Served : public Story {
 protected:
  void put(const std::string& name, std::string_view text) {
    std::ofstream(folder + "/" + name + ".yaml") << text;
    if (scanner_) engine->service.catalog.apply(scanner_->scan());
    pass({});
  }

  void serve() {
    engine->service.keep_time([](const Error& error) { ADD_FAILURE() << error.message; });
    engine->service.timetable.keep_time([](const Error& error) { ADD_FAILURE() << error.message; });
    scanner_ = engine->service.catalog.adopt(folder);
    const auto unfinished = list_unfinished_runs(*store);
    for (const RunSummary& run : *unfinished) {
      if (is_for_daemons(run)) engine->runtime.drive(**engine->runtime.open_at_start(run.id));
    }
    engine->service.catalog.apply(scanner_->scan());
    pass({});
  }

  void restart_after(Duration downtime) {
    crash();
    pass(downtime);
    serve();
  }

  void trigger(std::string_view dag, std::string_view id) {
    ASSERT_EQ(refusal_of(post("runs", to_json(JsonObject{{"dag", dag}, {"run_id", id}}))), "");
  }

  // The ticks that have a run, less their year and seconds, oldest first.
  std::vector<std::string> ticks() const {
    const auto runs = store->list({});
    std::vector<std::string> times;
    for (const RunSummary& run : *runs) times.push_back(run.id.substr(run.id.find('@') + 6, 11));
    std::ranges::sort(times);
    return times;
  }

  // The tools that were called, in order.
  std::string order() const {
    std::string tools;
    for (const World::Received& call : world.received) tools += call.tool;
    return tools;
  }

 private:
  std::unique_ptr<FolderScanner> scanner_;
};

}  // namespace perdure
