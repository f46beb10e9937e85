#include "journal/rocksdb/small_files.hpp"

#include <span>

#include "engine/base/limits.hpp"

namespace perdure {
namespace {

constexpr std::size_t kSurplusFilesToMerge = 10;

// A flushed file whose keys overlap no others moves to level 1 as it is, however small.
std::size_t surplus_files(const rocksdb::ColumnFamilyMetaData& shape) {
  std::size_t surplus = shape.levels[0].files.size();
  const rocksdb::SstFileMetaData* before = nullptr;
  for (const rocksdb::SstFileMetaData& file : shape.levels[1].files) {
    // Tables are cut wherever the first byte of the key changes.
    if (before != nullptr && before->size < Limits::kMiB && before->largestkey[0] == file.smallestkey[0])
      ++surplus;
    before = &file;
  }
  return surplus;
}

}  // namespace

void merge_small_files(rocksdb::DB& db) {
  rocksdb::ColumnFamilyMetaData shape;
  const auto are_many = [&] {
    db.GetColumnFamilyMetaData(&shape);
    return surplus_files(shape) >= kSurplusFilesToMerge;
  };
  // Pausing waits for the compaction under way, which may be enough.
  if (!are_many() || !db.PauseBackgroundWork().ok() || !are_many()) return;
  std::vector<std::string> names;
  for (const rocksdb::LevelMetaData& level : std::span(shape.levels).first(2)) {
    for (const rocksdb::SstFileMetaData& file : level.files) names.push_back(file.name);
  }
  rocksdb::CompactionOptions options;
  options.compression = rocksdb::kDisableCompressionOption;  // That is, the store's own.
  db.CompactFiles(options, names, 1).PermitUncheckedError();
}

}  // namespace perdure
