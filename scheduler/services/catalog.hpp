#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "scheduler/runtime/metadata_table.hpp"
#include "scheduler/services/folder/folder_scanner.hpp"
#include "scheduler/services/timetable.hpp"

namespace perdure {

// Hears of each DAG that the folder defines.
class DagListener {
 public:
  virtual ~DagListener() = default;
  virtual void set_dag(const Dag& dag) = 0;
};

Problem taken_id_problem(const std::string& file, std::string_view id, std::string_view owner);

// The DAGs of the folder. Each id belongs to one file, and the store keeps that file's last good version, so
// a file that breaks goes on running, also after a restart.
class Catalog {
 public:
  Catalog(Runtime& runtime, Timetable& timetable, DagListener& retention)
      : runtime_(runtime),
        timetable_(timetable),
        retention_(retention),
        versions_(runtime, "dag/"),
        gone_(runtime, "gone/"),
        settings_(runtime, "serve/") {}

  // Before the loop runs.
  Result<void> load();
  // Makes this the data folder's DAG folder. What the scanner finds goes to apply().
  std::unique_ptr<FolderScanner> adopt(const std::string& folder);
  // Without a daemon: scans the folder that the last one served, if any.
  Result<void> load_remembered();
  void apply(FolderChange change);
  // Hears of each DAG that is new or has changed, and with null of each that is gone.
  using Listener = std::function<void(const std::string& id, const std::shared_ptr<const Dag>& dag)>;
  void on_change(Listener listener) { listener_ = std::move(listener); }
  // In a shared store only the folder of the daemon that leads says what is purged.
  void restate_retentions();

  // Errors name the nearest DAG, or the errors of a file that has never been valid.
  Result<std::shared_ptr<const Dag>> find(std::string_view id);
  bool has(std::string_view id) const { return dags_.contains(id); }
  bool has_stored_version(std::string_view id) const { return !versions_.get(id).is_null(); }
  std::size_t dag_count() const { return dags_.size(); }

  // By path, as they compile now.
  const ByName<CompiledDag>& files() const { return files_; }
  // What runs on the file's behalf, or null.
  const Dag* dag_of(std::string_view path) const;
  std::vector<Problem> errors_of(std::string_view path) const;

 private:
  std::unique_ptr<FolderScanner> scanner_of(const std::string& folder) const;
  FolderChange stored_versions() const;
  std::vector<std::shared_ptr<const Dag>> running_dags(const FolderChange& change) const;
  void forget_file(const std::string& path, std::set<std::string>& touched);
  std::shared_ptr<const Dag> choose_version(const std::string& id) const;
  void refuse_renames(ByName<std::shared_ptr<const Dag>>& chosen);
  bool would_repeat_effects(const Dag& dag, const std::string& former_id) const;

  Runtime& runtime_;
  Timetable& timetable_;
  DagListener& retention_;
  Listener listener_;
  MetadataTable versions_;
  MetadataTable gone_;  // The digest of the last version of each DAG that has left the folder.
  MetadataTable settings_;
  bool is_watched_ = false;
  std::unique_ptr<FolderScanner> own_scanner_;
  ByName<CompiledDag> files_;
  ByName<std::set<std::string>> claims_;  // The valid files that have each id.
  ByName<std::string> ids_;               // Of the files that an id belongs to.
  ByName<std::shared_ptr<const Dag>> dags_;
  ByName<std::string> former_ids_;  // Of the ids that are refused as renames.
};

}  // namespace perdure
