#include "journal/rocksdb/log_frames.hpp"

#include <bit>
#include <boost/crc.hpp>
#include <optional>
#include <string>

namespace perdure {
namespace {

// RocksDB's log is a row of blocks. A record is one or more fragments, none of which crosses a block. A
// fragment starts with a checksum (4 bytes), a length (2) and a type (1), little-endian.
constexpr std::size_t kLogBlockBytes = 32768;
constexpr std::size_t kFragmentHeaderBytes = 7;
enum class FragmentType : std::uint8_t { kWhole = 1, kFirst = 2, kMiddle = 3, kLast = 4 };

struct LogFragment {
  std::size_t end = 0;
  bool starts_record = false;
  bool ends_record = false;
};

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
                     .starts_record = type <= FragmentType::kFirst,
                     .ends_record = type == FragmentType::kWhole || type == FragmentType::kLast};
}

bool record_starts_from(std::string_view log, std::size_t offset) {
  for (; offset < log.size(); ++offset) {
    const auto fragment = intact_fragment(log, offset);
    if (fragment && fragment->starts_record) return true;
  }
  return false;
}

}  // namespace

LogEnding read_log_records(std::string_view file,
                           const std::function<void(std::string_view record, std::size_t offset)>& visit) {
  LogEnding ending;
  std::size_t offset = 0;
  std::optional<std::size_t> start;  // Of the record under way.
  std::string record;
  while (offset < file.size()) {
    const auto fragment = intact_fragment(file, offset);
    if (!fragment || fragment->starts_record == start.has_value()) break;
    if (!start) start = offset;
    record += file.substr(offset + kFragmentHeaderBytes, fragment->end - offset - kFragmentHeaderBytes);
    offset = fragment->end;
    if (fragment->ends_record) {
      visit(record, *start);
      record.clear();
      start.reset();
      ending.whole_bytes = offset;
    }
    if (room_in_block(offset) < kFragmentHeaderBytes) offset += room_in_block(offset);  // Padding.
  }
  ending.intact_bytes = offset;
  ending.resumes = record_starts_from(file, offset);
  return ending;
}

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) value = value << 8U | static_cast<std::uint8_t>(bytes[i]);
  return value;
}

}  // namespace perdure
