#include "scheduler/services/triggers/file_triggers.hpp"

#include <algorithm>
#include <deque>

#include "scheduler/services/folder/drop_folders.hpp"
#include "scheduler/services/triggers/finished_files.hpp"

namespace perdure {
namespace {

constexpr std::size_t kFileThreads = 4;

TriggerFiring firing_for_file(const BoundTrigger& trigger, const FinishedFile& file,
                              const Operators& operators, const Environment::Variables& variables) {
  const JsonObject facts{{"path", file.path},
                         {"name", file.path.substr(file.path.rfind('/') + 1)},
                         {"size", file.size},
                         {"sha256", file.sha256}};
  TriggerFiring firing = evaluate_trigger(
      {.trigger = trigger, .identity = "content " + file.sha256, .shown_id = file.sha256, .file = file.path},
      {{"file", facts}}, operators, variables);
  // The same content may be wanted under another name.
  if (std::holds_alternative<FilteredOut>(firing.action)) firing.event.identity += " at " + file.path;
  return firing;
}

}  // namespace

struct FileTriggers::Watch {
  Watch(BoundTrigger watched, const FilesSource& source, std::shared_ptr<OpenWriters> known)
      : trigger(std::move(watched)),
        writers(known ? std::move(known) : std::make_shared<OpenWriters>()),
        files(absolute_file_pattern(*trigger.dag, source), source.settle, writers),
        interval(std::clamp<Duration>(source.settle / 2, std::chrono::milliseconds(10),
                                      std::chrono::seconds(1))) {}

  BoundTrigger trigger;
  std::shared_ptr<OpenWriters> writers;  // It outlives an edit of the DAG.
  FinishedFiles files;                   // Only the side thread has it while a look is under way.
  Duration interval;
  bool is_gone = false;
};

struct FileTriggers::Batch {
  FinishedFiles::Found found;
  std::deque<TriggerFiring> firings;
};

FileTriggers::FileTriggers(Runtime& runtime, const Timetable& timetable, TriggerIntake& intake,
                           Deliveries& deliveries)
    : runtime_(runtime),
      timetable_(timetable),
      intake_(intake),
      deliveries_(deliveries),
      threads_(make_side_threads(runtime.loop(), kFileThreads)) {}

FileTriggers::~FileTriggers() {
  for (const auto& [dag, watch] : watches_) watch->files.abandon();
}

void FileTriggers::set_dag(const std::string& id, const std::shared_ptr<const Dag>& dag) {
  ByName<std::shared_ptr<OpenWriters>> writers;
  for (auto [old, end] = watches_.equal_range(id); old != end; ++old) {
    writers[old->second->trigger.def->name] = old->second->writers;
    old->second->is_gone = true;
    old->second->files.abandon();
  }
  watches_.erase(id);
  if (!dag) return;
  for (const TriggerDef& def : triggers_of(*dag)) {
    if (const auto* source = std::get_if<FilesSource>(&def.source))
      look_after(
          watches_.emplace(id, std::make_shared<Watch>(BoundTrigger{dag, &def}, *source, writers[def.name]))
              ->second,
          {});
  }
}

void FileTriggers::look_after(const WatchPtr& watch, Duration wait) {
  runtime_.loop().after(wait, [this, weak = std::weak_ptr(watch)] {
    if (const WatchPtr due = weak.lock(); due && !due->is_gone && !runtime_.draining()) look(due);
  });
}

void FileTriggers::look(const WatchPtr& watch) {
  threads_->request(
      [watch, &operators = runtime_.operators(), variables = runtime_.environment().snapshot(),
       is_paused = !timetable_.pause_of(watch->trigger.dag->id).is_null()] {
        const auto batch = std::make_shared<Batch>(Batch{watch->files.look(is_paused)});
        for (const FinishedFile& file : batch->found.files)
          batch->firings.push_back(firing_for_file(watch->trigger, file, operators, *variables));
        return batch;
      },
      [this, watch](const std::shared_ptr<Batch>& batch) {
        if (watch->is_gone || runtime_.draining()) return;
        for (const std::string& fault : batch->found.faults)
          deliveries_.add(watch->trigger.dag->id, watch->trigger.def->name, "",
                          {DeliveryState::kFailed, {}, {errors::kUsage, fault}});
        fire_next(watch, batch);
      },
      watch->trigger.name());
}

// One at a time, so that runs start in the files' order.
void FileTriggers::fire_next(const WatchPtr& watch, const std::shared_ptr<Batch>& batch) {
  constexpr int kRestsPerListing = 20;
  if (watch->is_gone || runtime_.draining()) return;
  if (batch->firings.empty())
    return look_after(watch, batch->found.has_more
                                 ? Duration()
                                 : std::max(watch->interval, kRestsPerListing * batch->found.listing_took));
  TriggerFiring firing = std::move(batch->firings.front());
  batch->firings.pop_front();
  const std::string path = firing.event.file;
  intake_.take(std::move(firing), [this, watch, batch, path](const DeliveryOutcome& outcome) {
    if (outcome.state == DeliveryState::kDeferred) watch->files.forget(path);
    fire_next(watch, batch);
  });
}

}  // namespace perdure
