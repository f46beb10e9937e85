#include "journal/rocksdb/log_check.hpp"

#include <fmt/core.h>
#include <rocksdb/env.h>

#include <algorithm>
#include <bit>
#include <boost/crc.hpp>
#include <optional>
#include <vector>

namespace perdure {
namespace {

// RocksDB's log is a row of blocks. A commit is one or more fragments, none of which crosses a block. A
// fragment starts with a checksum (4 bytes), a length (2) and a type (1), little-endian.
constexpr std::size_t kLogBlockBytes = 32768;
constexpr std::size_t kFragmentHeaderBytes = 7;
enum class FragmentType : std::uint8_t { kWhole = 1, kFirst = 2, kMiddle = 3, kLast = 4 };

struct LogFragment {
  std::size_t end = 0;
  bool starts_commit = false;
  bool ends_commit = false;
};

std::uint32_t little_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) value = value << 8U | static_cast<std::uint8_t>(bytes[i]);
  return value;
}

std::uint32_t masked_crc32c(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<std::uint32_t>(crc.checksum()), 15) + 0xA282EAD8U;
}

std::size_t room_in_block(std::size_t offset) { return kLogBlockBytes - offset % kLogBlockBytes; }

std::optional<LogFragment> intact_fragment(std::string_view log, std::size_t offset) {
  const std::string_view rest = log.substr(offset, room_in_block(offset));
  if (rest.size() < kFragmentHeaderBytes) return std::nullopt;
  const auto type = static_cast<FragmentType>(rest[6]);
  if (type < FragmentType::kWhole || type > FragmentType::kLast) return std::nullopt;
  const std::size_t size = kFragmentHeaderBytes + little_endian(rest.substr(4, 2));
  if (size > rest.size()) return std::nullopt;
  if (masked_crc32c(rest.substr(6, size - 6)) != little_endian(rest.substr(0, 4))) return std::nullopt;
  return LogFragment{.end = offset + size,
                     .starts_commit = type <= FragmentType::kFirst,
                     .ends_commit = type == FragmentType::kWhole || type == FragmentType::kLast};
}

struct IntactLogPrefix {
  std::size_t size = 0;
  bool has_commit = false;
};

IntactLogPrefix intact_prefix(std::string_view log) {
  std::size_t offset = 0;
  bool has_commit = false;
  while (offset < log.size()) {
    const auto fragment = intact_fragment(log, offset);
    if (!fragment) break;
    has_commit = has_commit || fragment->ends_commit;
    offset = fragment->end;
    if (room_in_block(offset) < kFragmentHeaderBytes) offset += room_in_block(offset);  // Padding.
  }
  return {offset, has_commit};
}

bool commit_starts_from(std::string_view log, std::size_t offset) {
  for (; offset < log.size(); ++offset) {
    const auto fragment = intact_fragment(log, offset);
    if (fragment && fragment->starts_commit) return true;
  }
  return false;
}

Error inaccessible_log(const std::string& directory, const rocksdb::Status& status) {
  return {errors::kStore, fmt::format("cannot open the store in {}: {}", directory, status.ToString())};
}

}  // namespace

Result<void> prepare_write_ahead_log(rocksdb::Env& env, const std::string& directory) {
  std::vector<std::string> names;
  if (const auto status = env.GetChildren(directory, &names); !status.ok()) {
    return inaccessible_log(directory, status);
  }
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".log"); });
  std::ranges::sort(names, {}, [](const std::string& name) { return std::pair(name.size(), name); });

  std::optional<std::string> damage;
  std::vector<std::string> without_commits;
  for (const std::string& name : names) {
    const std::string path = fmt::format("{}/{}", directory, name);
    std::string log;
    if (const auto status = rocksdb::ReadFileToString(&env, path, &log); !status.ok()) {
      return inaccessible_log(directory, status);
    }
    const IntactLogPrefix intact = damage ? IntactLogPrefix() : intact_prefix(log);
    if (!intact.has_commit) without_commits.push_back(path);
    if (!damage && intact.size < log.size())
      damage = fmt::format("{} is corrupt at byte {}", name, intact.size);
    if (damage && commit_starts_from(log, intact.size)) {
      return Error{errors::kStore,
                   fmt::format("the store in {} is damaged: {}, and later commits follow; nothing was "
                               "changed; restore the data folder from a backup",
                               directory, *damage)};
    }
  }
  for (const std::string& path : without_commits) {
    if (const auto status = env.DeleteFile(path); !status.ok()) return inaccessible_log(directory, status);
  }
  return {};
}

}  // namespace perdure
