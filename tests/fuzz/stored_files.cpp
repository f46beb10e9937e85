#include "tests/fuzz/stored_files.hpp"

#include <bit>
#include <boost/crc.hpp>

#include "journal/export.hpp"
#include "journal/rocksdb/log_frames.hpp"
#include "journal/rocksdb/manifest.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/fuzz/properties.hpp"

namespace perdure {
namespace {

bool export_verifies(std::string text) {
  text += '\n';  // A stream in memory cannot be empty.
  std::FILE* file = ::fmemopen(text.data(), text.size(), "r");
  require(file != nullptr);
  const Result<ExportCheck> check = check_export(file, std::nullopt);
  std::fclose(file);
  if (!check) require_message(check.error().message);
  if (check && check->found.fault) require_message(describe(*check->found.fault));
  return check && !check->found.fault;
}

std::string true_export() {
  Trail trail{{{.id = "r1"}, empty_chain("r1")}};
  for (const char* content : {R"({"text":"hi"})", R"({"text":"bye"})"})
    trail.records.push_back(seal_repeatably(trail.run.head, content));
  return export_text(trail);
}

std::string little_endian_bytes(std::uint64_t value, std::size_t size) {
  std::string bytes;
  for (; bytes.size() < size; value >>= 8U) bytes += static_cast<char>(value & 0xFFU);
  return bytes;
}

// The first byte is the fragment's type.
std::string framed_fragment(std::string_view typed) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(typed.data(), typed.size());
  const std::uint32_t masked = std::rotr(static_cast<std::uint32_t>(crc.checksum()), 15) + 0xA282EAD8U;
  return (little_endian_bytes(masked, 4) + little_endian_bytes(typed.size() - 1, 2)).append(typed);
}

// Returns the records one after another.
std::string read_any_log(std::string_view file) {
  Manifest manifest;
  std::string records;
  const LogEnding ending = read_log_records(file, [&](std::string_view record, std::size_t offset) {
    require(offset + record.size() < file.size());
    manifest.apply(record);
    records += record;
  });
  require(ending.whole_bytes <= ending.intact_bytes && ending.whole_bytes <= file.size());
  return records;
}

}  // namespace

void check_export_file(std::string_view input) {
  export_verifies(std::string(input));
  static const std::string whole = true_export();
  std::string changed = whole;
  for (std::string_view changes = take_input_part(input); changes.size() >= 3; changes.remove_prefix(3)) {
    char& byte = changed[little_endian(changes.substr(0, 2)) % (whole.size() - 1)];
    byte = static_cast<char>(byte ^ changes[2]);
  }
  require(export_verifies(changed) == (changed == whole), changed);
}

void check_log_file(std::string_view input) {
  read_any_log(input);
  Manifest().apply(input);
  std::string file;
  std::string payloads;
  while (!input.empty()) {
    const std::string_view typed = take_input_part(input);
    if (typed.empty()) continue;
    file += framed_fragment(typed);
    payloads += typed.substr(1);
  }
  const std::string whole = read_any_log(file);
  require(payloads.starts_with(whole));
  require(whole.starts_with(read_any_log(std::string_view(file).substr(0, file.size() / 2))));
}

}  // namespace perdure
