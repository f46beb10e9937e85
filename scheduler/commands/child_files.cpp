#include "scheduler/commands/child_files.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "engine/dag/recognise.hpp"
#include "scheduler/runtime/dag_file.hpp"

namespace perdure {

Result<std::shared_ptr<const Dag>> find_dag_beside(const std::string& parent_file, const std::string& id) {
  const std::filesystem::path folder = std::filesystem::path(parent_file).parent_path();
  std::set<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    if (is_dag_file_name(at->path().filename().string())) files.insert(at->path());
  }
  Result<std::shared_ptr<const Dag>> found = Error{
      errors::kNotFound, fmt::format("no file in {} has that DAG; name one {}.yaml", folder.string(), id)};
  for (const std::filesystem::path& path : files) {
    const bool is_namesake = path.stem() == id;
    const Result<std::string> bytes = read_regular_file(path.string());
    if (!bytes || (!is_namesake && !looks_like_dag(*bytes))) continue;
    const CompiledDag compiled = compile_dag(*bytes, path.string(), path.string(), read_regular_file);
    if (compiled.dag ? compiled.dag->id != id : !is_namesake) continue;
    if (found && compiled.dag) {
      return Error{errors::kInvalidDag, fmt::format("both {} and {} have that id; give one of them another",
                                                    (*found)->source.path, path.string())};
    }
    if (!found) found = valid_dag(compiled);
  }
  return found;
}

}  // namespace perdure
