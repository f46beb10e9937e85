#include "scheduler/runtime/run_loading.hpp"

namespace perdure {

Result<LoadedRun> load_run(RunReader& reader, const std::string& id, std::shared_ptr<LiveRun> recent) {
  PERDURE_ASSIGN(StoredRun stored, reader.find_whole(id));
  if (recent && recent->head.hash == stored.head.hash) return LoadedRun{std::move(recent), std::move(stored)};
  LoadedRun loaded{std::make_shared<LiveRun>(id), std::move(stored)};
  Run& run = loaded.live->run;
  PERDURE_TRY(reader.load_state(run));
  link_tasks(run);
  for (Task& task : run.tasks) {
    if (!task.is_working()) continue;
    PERDURE_TRY(reader.load_steps(run, task));
    loaded.cut_off.push_back(&task);
  }
  return loaded;
}

}  // namespace perdure
