#include "scheduler/services/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "engine/base/digest.hpp"
#include "engine/base/text.hpp"
#include "engine/dag/triggers.hpp"
#include "scheduler/runtime/key_holders.hpp"
#include "scheduler/services/folder/drop_folders.hpp"

namespace perdure {
namespace {

std::string version_digest(std::string_view document) { return to_hex(sha256({document})); }

}  // namespace

Problem taken_id_problem(const std::string& file, std::string_view id, std::string_view owner) {
  return {.file = file,
          .message = fmt::format("the id {} belongs to {}, so this file does not run; give it another `id`",
                                 id, owner)};
}

Result<void> Catalog::load() {
  PERDURE_TRY(timetable_.load());
  PERDURE_TRY(settings_.load());
  PERDURE_TRY(versions_.load());
  PERDURE_TRY(gone_.load());
  for (const std::string& id : versions_.names()) ids_.emplace(json_text(versions_.get(id), "path"), id);
  return {};
}

std::unique_ptr<FolderScanner> Catalog::scanner_of(const std::string& folder) const {
  std::set<std::string> known;
  for (const auto& [path, id] : ids_) known.insert(path);
  return std::make_unique<FolderScanner>(folder, std::move(known));
}

std::unique_ptr<FolderScanner> Catalog::adopt(const std::string& folder) {
  is_watched_ = true;
  settings_.set("dags", Json(folder));
  return scanner_of(folder);
}

Result<void> Catalog::load_remembered() {
  if (is_watched_) return {};
  if (!own_scanner_) {
    const Json folder = settings_.get("dags");
    if (!folder.is_string()) return {};
    own_scanner_ = scanner_of(json_to_text(folder));
  }
  FolderChange change = own_scanner_->scan();
  if (!change.fault.empty() && !runtime_.coordinator().is_shared())
    return Error{errors::kNotFound, change.fault};
  if (!change.fault.empty()) change = stored_versions();  // The daemons' folder is not on this machine.
  apply(std::move(change));
  return {};
}

FolderChange Catalog::stored_versions() const {
  FolderChange change;
  for (const std::string& id : versions_.names()) {
    const Json stored = versions_.get(id);
    const DagSource source{std::string(json_text(stored, "path")),
                           std::string(json_text(stored, "document"))};
    if (auto dag = restore_dag(source))
      change.changed.push_back({.path = source.path, .compiled = {.dag = *std::move(dag)}});
  }
  return change;
}

// With the last good version of each file that is broken as it is first read.
std::vector<std::shared_ptr<const Dag>> Catalog::running_dags(const FolderChange& change) const {
  std::vector<std::shared_ptr<const Dag>> running;
  for (const auto& [id, dag] : dags_) running.push_back(dag);
  for (const ScannedFile& file : change.changed) {
    const auto id = ids_.find(file.path);
    if (file.compiled.dag || id == ids_.end() || dags_.contains(id->second)) continue;
    if (auto last_good =
            restore_dag({file.path, std::string(json_text(versions_.get(id->second), "document"))}))
      running.push_back(*std::move(last_good));
  }
  return running;
}

void Catalog::apply(FolderChange change) {
  refuse_dropped_dags(change.changed, running_dags(change));
  std::set<std::string> touched;
  for (const std::string& path : change.removed) forget_file(path, touched);
  for (ScannedFile& file : change.changed) {
    forget_file(file.path, touched);
    if (file.compiled.dag) claims_[*touched.insert(file.compiled.dag->id).first].insert(file.path);
    files_[file.path] = std::move(file.compiled);
  }
  // All are chosen before any is changed, since two files may have swapped their ids.
  ByName<std::shared_ptr<const Dag>> chosen;
  for (const std::string& id : touched) chosen[id] = choose_version(id);
  refuse_renames(chosen);
  for (const std::string& id : touched) ids_.erase(std::string(json_text(versions_.get(id), "path")));
  for (const auto& [name, version] : chosen) {
    const std::string& id = name;
    const std::shared_ptr<const Dag>& dag = version;
    if (dag) {
      ids_[dag->source.path] = id;
      dags_[id] = dag;
    } else {
      dags_.erase(id);
    }
    runtime_.steer([&](Dispatcher& dispatcher) { dispatcher.pin_limits(id, dag); });
    // In a shared store only daemons say what the folder holds: a command's copy of it may be another.
    if (!is_watched_ && runtime_.coordinator().is_shared()) continue;
    if (dag && timetable_.leads()) retention_.set_dag(*dag);
    if (const Json last = versions_.get(id); dag || !last.is_null())
      gone_.set(id, dag ? Json() : Json(version_digest(json_text(last, "document"))));
    versions_.set(
        id, dag ? Json(JsonObject{{"path", dag->source.path}, {"document", dag->source.document}}) : Json());
    timetable_.set_dag(id, dag);
    if (listener_) listener_(id, dag);
  }
  if (is_watched_ && !dags_.empty()) timetable_.end_restore();
}

// A file without `id` goes by its name, so to rename it makes a new DAG, which knows of no tick and no key.
void Catalog::refuse_renames(ByName<std::shared_ptr<const Dag>>& chosen) {
  ByName<std::string> ids_by_digest;
  for (const std::string& id : gone_.names()) ids_by_digest[json_to_text(gone_.get(id))] = id;
  for (const auto& [id, dag] : chosen) {
    if (const Json last = dag ? Json() : versions_.get(id); !last.is_null())
      ids_by_digest[version_digest(json_text(last, "document"))] = id;
  }
  for (auto& [id, dag] : chosen) {
    former_ids_.erase(id);
    if (!dag || ids_by_digest.empty() || !versions_.get(id).is_null() || !gone_.get(id).is_null()) continue;
    const auto former = ids_by_digest.find(version_digest(dag->source.document));
    if (former == ids_by_digest.end() || !would_repeat_effects(*dag, former->second)) continue;
    former_ids_[id] = former->second;
    dag = nullptr;
  }
}

bool Catalog::would_repeat_effects(const Dag& dag, const std::string& former_id) const {
  const auto keys = read_metadata_under(runtime_.store(), holders_prefix(former_id), 1);
  const auto has_files = [](const TriggerDef& trigger) {
    return std::holds_alternative<FilesSource>(trigger.source);
  };
  return dag.calendar.catchup || std::ranges::any_of(triggers_of(dag), has_files) || !keys || !keys->empty();
}

void Catalog::restate_retentions() {
  for (const auto& [id, dag] : dags_) retention_.set_dag(*dag);
}

void Catalog::forget_file(const std::string& path, std::set<std::string>& touched) {
  if (const auto id = ids_.find(path); id != ids_.end()) touched.insert(id->second);
  const auto file = files_.extract(path);
  if (!file || !file.mapped().dag) return;
  const auto claim = claims_.find(file.mapped().dag->id);
  claim->second.erase(path);
  if (claim->second.empty()) claims_.erase(claim);
}

// The id stays with its file for as long as that has it or is broken. Then it goes to another that has it.
std::shared_ptr<const Dag> Catalog::choose_version(const std::string& id) const {
  const Json stored = versions_.get(id);
  if (const auto own = files_.find(json_text(stored, "path")); own != files_.end()) {
    const std::shared_ptr<const Dag>& valid = own->second.dag;
    if (valid && valid->id == id) return valid;
    if (const auto last_good = dags_.find(id); !valid && last_good != dags_.end()) return last_good->second;
    if (!valid) {
      if (auto restored = restore_dag({own->first, std::string(json_text(stored, "document"))}))
        return *restored;
    }
  }
  const auto claim = claims_.find(id);
  return claim == claims_.end() ? nullptr : files_.at(*claim->second.begin()).dag;
}

Result<std::shared_ptr<const Dag>> Catalog::find(std::string_view id) {
  PERDURE_TRY(load_remembered());
  if (const auto found = dags_.find(id); found != dags_.end()) return found->second;
  if (!is_watched_ && !own_scanner_) {
    return Error{
        errors::kNotFound,
        "no folder of DAGs is known here; start `perdure serve --dags DIR`, or use `perdure run FILE`"};
  }
  for (const auto& [path, compiled] : files_) {
    if (compiled.dag ? compiled.dag->id != id : std::filesystem::path(path).stem() != id) continue;
    return Error{errors::kInvalidDag, describe(errors_of(path).front())};
  }
  std::vector<std::string_view> known;
  known.reserve(dags_.size());
  for (const auto& dag : dags_) known.emplace_back(dag.first);
  const std::string hint = did_you_mean(id, known);
  return Error{errors::kNotFound, fmt::format("there is no DAG \"{}\"{}", abbreviate(id, Limits::kNameBytes),
                                              hint.empty() ? "; `perdure dags` lists them" : hint)};
}

const Dag* Catalog::dag_of(std::string_view path) const {
  const auto id = ids_.find(path);
  const auto dag = id == ids_.end() ? dags_.end() : dags_.find(id->second);
  return dag == dags_.end() ? nullptr : dag->second.get();
}

std::vector<Problem> Catalog::errors_of(std::string_view path) const {
  const auto& [file, compiled] = *files_.find(path);
  std::vector<Problem> errors;
  std::ranges::copy_if(compiled.problems, std::back_inserter(errors),
                       [](const Problem& problem) { return problem.severity == Severity::kError; });
  if (!compiled.dag || dag_of(path) != nullptr) return errors;
  const std::string& id = compiled.dag->id;
  if (const auto former = former_ids_.find(id); former != former_ids_.end()) {
    errors.push_back({.file = file,
                      .message = fmt::format(
                          "this is DAG {0} under a new name, and would act again for ticks or keys that it "
                          "has dealt with, so it does not run; add `id: {0}` to keep them, or `id: {1}` to "
                          "start afresh",
                          former->second, id)});
  } else {
    errors.push_back(taken_id_problem(file, id, dags_.at(id)->source.path));
  }
  return errors;
}

}  // namespace perdure
