#include "scheduler/cli/export_files.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <system_error>

namespace perdure {

bool names_an_export(std::string_view word) {
  return word == "-" || word.ends_with(".jsonl") || word.find('/') != std::string_view::npos;
}

Result<ExportFile> open_export(const std::string& path) {
  if (path == "-") return ExportFile(stdin, [](std::FILE* /*file*/) { return 0; });
  ExportFile file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (file) return file;
  return Error{errors::kUsage, fmt::format("{}: {}", path, std::generic_category().message(errno))};
}

}  // namespace perdure
