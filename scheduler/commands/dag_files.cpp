#include "scheduler/commands/dag_files.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "scheduler/runtime/dag_file.hpp"

namespace perdure {
namespace {

Result<std::shared_ptr<const Dag>> compile_submitted_file(RunReader& reader, const Json& file) {
  const std::string path(json_text(file, "path"));
  const Json* content = json_member(file, "content");
  const Json* document = json_member(file, "document");
  if (!path.starts_with('/') || file.get_object().size() != 2 ||
      (document == nullptr && (content == nullptr || !content->is_string()))) {
    return Error{errors::kUsage,
                 R"("file" must have an absolute "path", and "content" (text) or "document" (JSON))"};
  }
  if (document == nullptr)
    return valid_dag(compile_dag(content->get_string(), path, path, read_regular_file));
  auto restored = reader.restore({path, to_json(*document)});
  if (!restored) return Error{errors::kInvalidDag, restored.error().message};
  return restored;
}

// Such a path meant a descriptor of the process that started the run, and means another one here.
bool names_a_descriptor(std::string_view path) {
  return path == "/dev/stdin" || path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/");
}

// Absent if nothing is at the path.
std::optional<CurrentFile> read_file_again(const std::string& path) {
  if (names_a_descriptor(path)) {
    return CurrentFile{Error{errors::kInvalidDag,
                             fmt::format("the run was read from {}, which cannot be read again; `perdure "
                                         "retry` keeps its definition, and a new run can take another",
                                         path)},
                       false, true};
  }
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  if (!std::filesystem::exists(status)) return std::nullopt;
  if (!std::filesystem::is_other(status)) return CurrentFile{valid_dag(load_dag_file(path))};
  return CurrentFile{Error{errors::kInvalidDag,
                           fmt::format("cannot read {} again: it is a pipe or a device, not a regular file. "
                                       "Put the DAG in a file of that name, then ask again",
                                       path)},
                     true};
}

}  // namespace

void DagFiles::compile_submitted(JsonObject file, DagDone done) const {
  const auto kept = std::make_shared<const Json>(std::move(file));
  reads_.request(
      std::string(json_text(*kept, "path")),
      [kept](RunReader& reader) { return compile_submitted_file(reader, *kept); }, std::move(done));
}

void DagFiles::read_again(const Dag& dag, std::function<void(CurrentFile)> done) const {
  const std::string& path = dag.source.path;
  const auto read_moved = [this, path, done](const Result<std::shared_ptr<const Dag>>& moved) {
    const std::string other = moved ? (*moved)->source.path : path;
    const auto read = [other](RunReader& /*reader*/) {
      std::optional<CurrentFile> file = read_file_again(other);
      return file ? *std::move(file) : CurrentFile{valid_dag(load_dag_file(other))};
    };
    reads_.request(other, read, done);
  };
  reads_.request(
      path, [path](RunReader& /*reader*/) { return read_file_again(path); },
      [this, id = dag.id, read_moved, done = std::move(done)](std::optional<CurrentFile> file) {
        if (file) {
          done(*std::move(file));
        } else {
          find_(id, read_moved);
        }
      });
}

}  // namespace perdure
