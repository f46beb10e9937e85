#include "scheduler/services/folder/drop_folders.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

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

bool is_below_pattern(const std::string& path, const std::string& folders) {
  return ::fnmatch(folders.c_str(), path.substr(0, path.rfind('/')).c_str(),
                   FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

}  // namespace

std::string absolute_file_pattern(const Dag& dag, const FilesSource& source) {
  const std::filesystem::path file(literal_in_glob(dag.source.path));
  return (file.parent_path() / source.pattern).lexically_normal().string();
}

void refuse_dropped_dags(std::vector<ScannedFile>& files, std::vector<std::shared_ptr<const Dag>> running) {
  for (const ScannedFile& file : files) {
    if (file.compiled.dag) running.push_back(file.compiled.dag);
  }
  ByName<std::string> watchers;  // By the pattern of their folders.
  for (const auto& dag : running) {
    for (const TriggerDef& trigger : triggers_of(*dag)) {
      const auto* source = std::get_if<FilesSource>(&trigger.source);
      if (source == nullptr) continue;
      const std::string pattern = absolute_file_pattern(*dag, *source);
      const std::string folders = pattern.substr(0, pattern.rfind('/'));
      if (!is_below_pattern(dag->source.path, folders)) watchers.emplace(folders, dag->id);
    }
  }
  for (auto& [path, compiled] : files) {
    for (const auto& [folders, dag] : watchers) {
      if (!compiled.dag || !is_below_pattern(path, folders)) continue;
      compiled.dag = nullptr;
      compiled.problems.push_back(
          {.file = path,
           .message = fmt::format(
               "a trigger of {} watches this folder for files, so none in it runs as a DAG; move it", dag)});
    }
  }
}

}  // namespace perdure
