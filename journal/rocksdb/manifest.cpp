#include "journal/rocksdb/manifest.hpp"

#include <algorithm>

namespace perdure {
namespace {

enum class EditTag : std::uint64_t {
  kComparator = 1,
  kLogNumber = 2,
  kNextFileNumber = 3,
  kLastSequence = 4,
  kDeletedFile = 6,
  kPreviousLogNumber = 9,
  kOldestLogToKeep = 10,
  kNewFile = 103,
  kLastColumnFamily = 203,
};
constexpr std::uint64_t kFirstTextTag = 1U << 13U;  // From here on, every field is one text.
constexpr std::uint64_t kEndOfFileFields = 1;

// Gives zeros past the end.
class EditReader {
 public:
  explicit EditReader(std::string_view edit) : rest_(edit) {}

  bool at_end() const { return rest_.empty(); }

  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !at_end(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

  void skip_text() {
    const std::uint64_t size = number();
    rest_.remove_prefix(std::min<std::uint64_t>(size, rest_.size()));
  }

  std::uint64_t file_number() {
    number();  // Its level.
    return number();
  }

  // A new file's size, first and last key, first and last sequence number, and tagged texts.
  void skip_file_details() {
    number();
    skip_text();
    skip_text();
    number();
    number();
    while (!at_end() && number() != kEndOfFileFields) skip_text();
  }

 private:
  std::string_view rest_;
};

}  // namespace

void Manifest::apply(std::string_view edit) {
  for (EditReader reader(edit); !reader.at_end();) {
    switch (const std::uint64_t tag = reader.number(); static_cast<EditTag>(tag)) {
      case EditTag::kLogNumber: first_log = std::max(first_log, reader.number()); break;
      case EditTag::kLastSequence: last_sequence = std::max(last_sequence, reader.number()); break;
      case EditTag::kDeletedFile: older_tables.insert(tables.extract(reader.file_number())); break;
      case EditTag::kNewFile:
        tables.insert(reader.file_number());
        reader.skip_file_details();
        break;
      case EditTag::kNextFileNumber: is_usable = reader.number() > 0; break;
      case EditTag::kPreviousLogNumber:
      case EditTag::kOldestLogToKeep:
      case EditTag::kLastColumnFamily: reader.number(); break;
      default:
        if (static_cast<EditTag>(tag) != EditTag::kComparator && tag < kFirstTextTag) return;
        reader.skip_text();
    }
  }
}

}  // namespace perdure
