#include "operators/attached_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "engine/base/text.hpp"
#include "operators/descriptor.hpp"

namespace perdure {
namespace {

Error attachment_error(const std::filesystem::path& path, std::string_view what) {
  return {errors::kAttachment, fmt::format("{} {}", to_json(Json(abbreviate(path.string(), 500))), what)};
}

// Links are followed first, so that none leads out. Hidden files are where `.env` and the data folder are.
Result<std::filesystem::path> path_within_folder(const FileSource& source) {
  namespace fs = std::filesystem;
  const fs::path written = fs::path(source.folder) / source.path;
  if (written.native().find('\0') != std::string::npos) return attachment_error(written, "holds a NUL");
  std::error_code problem;
  fs::path folder = fs::weakly_canonical(source.folder, problem);
  if (!problem && source.path.empty()) return folder;
  fs::path whole = problem ? fs::path() : fs::weakly_canonical(written, problem);
  if (problem) return attachment_error(written, "cannot be read: " + problem.message());
  const fs::path within = whole.lexically_relative(folder);
  const auto is_hidden_or_above = [](const fs::path& part) { return part.native().starts_with('.'); };
  // One value must not undo the folder that another has chosen.
  const bool climbs = std::ranges::count(fs::path(source.path), "..") > 0;
  if (!climbs && !within.empty() && std::ranges::none_of(within, is_hidden_or_above)) return whole;
  return attachment_error(
      source.path,
      fmt::format("must name a file within {} that is not hidden, without \"..\"", folder.string()));
}

}  // namespace

Result<std::string> read_attached_file(const FileSource& source) {
  PERDURE_ASSIGN(const std::filesystem::path path, path_within_folder(source));
  const auto failure = [&] {
    return attachment_error(path, "cannot be read: " + std::generic_category().message(errno));
  };
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (!file || ::fstat(file.number(), &status) != 0) return failure();
  if (!S_ISREG(status.st_mode)) return attachment_error(path, "is not a file");
  if (std::cmp_greater(status.st_size, Limits::kPayloadBytes))
    return attachment_error(
        path, fmt::format("is larger than the limit of {} MiB", Limits::kPayloadBytes / Limits::kMiB));
  std::string bytes(static_cast<std::size_t>(status.st_size), '\0');
  for (std::size_t size = 0; size < bytes.size();) {
    const ssize_t got = ::read(file.number(), &bytes[size], bytes.size() - size);
    if (got < 0 && errno != EINTR) return failure();
    if (got == 0) return attachment_error(path, "became shorter while it was read");
    size += static_cast<std::size_t>(std::max<ssize_t>(got, 0));
  }
  return bytes;
}

}  // namespace perdure
