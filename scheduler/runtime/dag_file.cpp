#include "scheduler/runtime/dag_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

Result<std::string, std::error_code> read_up_to(const std::string& path, std::size_t most) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), &std::fclose);
  if (!file) return std::error_code(errno, std::generic_category());
  std::string bytes;
  std::array<char, 16384> buffer{};
  for (std::size_t got = 1; got > 0 && bytes.size() <= most;) {
    got = std::fread(buffer.data(), 1, buffer.size(), file.get());
    bytes.append(buffer.data(), got);
  }
  if (std::ferror(file.get()) != 0) return std::error_code(errno, std::generic_category());
  return bytes;
}

}  // namespace

Result<std::string> read_input_file(const std::string& path) {
  auto bytes = read_up_to(path, Limits::kFileBytes);
  if (!bytes) return Error{errors::kUsage, fmt::format("cannot read {}: {}", path, bytes.error().message())};
  if (bytes->size() <= Limits::kFileBytes) return *std::move(bytes);
  return Error{errors::kUsage, fmt::format("{} is larger than {} MiB, the limit for a file; split it", path,
                                           Limits::kFileBytes / Limits::kMiB)};
}

Result<std::string> read_regular_file(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_other(std::filesystem::status(path, ignored))) {
    return Error{errors::kUsage, fmt::format("cannot read {}: it is not a regular file", path)};
  }
  return read_input_file(path);
}

CompiledDag load_dag_file(const std::string& path) {
  const auto bytes = read_input_file(path);
  if (!bytes) return {nullptr, {{.file = path, .message = bytes.error().message}}};
  std::error_code ignored;
  return compile_dag(*bytes, std::filesystem::absolute(path, ignored).lexically_normal().string(), path,
                     read_regular_file);
}

Result<std::shared_ptr<const Dag>> valid_dag(const CompiledDag& compiled) {
  if (compiled.dag) return compiled.dag;
  std::vector<std::string> lines;
  for (const Problem& problem : compiled.problems) {
    if (problem.severity == Severity::kError) lines.push_back(describe(problem));
  }
  return Error{errors::kInvalidDag, fmt::format("{}", fmt::join(lines, "\n"))};
}

}  // namespace perdure
