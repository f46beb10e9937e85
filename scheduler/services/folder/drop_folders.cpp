#include "scheduler/services/folder/drop_folders.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

namespace perdure {
namespace {

std::string literal_in_glob(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

struct DropFolder {
  std::string pattern;
  std::shared_ptr<const Dag> dag;

  // Its subfolders count too, unless the watching DAG is in one of them.
  bool holds(const std::string& path) const {
    return matches(path, matches(dag->source.path, FNM_LEADING_DIR) ? 0 : FNM_LEADING_DIR);
  }
  bool matches(const std::string& path, int flags) const {
    return ::fnmatch(pattern.c_str(), path.substr(0, path.rfind('/')).c_str(), FNM_PATHNAME | flags) == 0;
  }
};

}  // namespace

std::string absolute_file_pattern(const Dag& dag, const FilesSource& source) {
  const std::filesystem::path file(literal_in_glob(dag.source.path));
  return (file.parent_path() / source.pattern).lexically_normal().string();
}

void refuse_dropped_dags(std::vector<ScannedFile>& files, std::vector<std::shared_ptr<const Dag>> running) {
  for (const ScannedFile& file : files) {
    if (file.compiled.dag) running.push_back(file.compiled.dag);
  }
  std::vector<DropFolder> folders;
  for (const auto& dag : running) {
    for (const TriggerDef& trigger : triggers_of(*dag)) {
      const auto* source = std::get_if<FilesSource>(&trigger.source);
      if (source == nullptr) continue;
      const std::string pattern = absolute_file_pattern(*dag, *source);
      folders.push_back({pattern.substr(0, pattern.rfind('/')), dag});
    }
  }
  // The triggers of a file that was dropped count for nothing.
  std::erase_if(folders, [all = folders](const DropFolder& folder) {
    return std::ranges::any_of(all, [&](const DropFolder& other) {
      return other.dag->source.path != folder.dag->source.path && other.holds(folder.dag->source.path) &&
             !other.holds(other.dag->source.path);
    });
  });
  for (auto& [path, compiled] : files) {
    for (const DropFolder& folder : folders) {
      // A DAG that watches its own folder is the one to be refused.
      const bool is_watcher = path == folder.dag->source.path;
      if (!compiled.dag || !folder.holds(path) || (!is_watcher && folder.holds(folder.dag->source.path)))
        continue;
      compiled.dag = nullptr;
      compiled.problems.push_back(
          {.file = path,
           .message =
               is_watcher
                   ? R"(a trigger would have files dropped among the DAGs, where one could run as a DAG; name another folder, like "drop/*.pdf")"
                   : fmt::format("a trigger of {} watches this folder for files, so none in it runs as a "
                                 "DAG; move it",
                                 folder.dag->id)});
    }
  }
}

}  // namespace perdure
