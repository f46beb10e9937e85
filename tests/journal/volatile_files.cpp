#include "tests/journal/volatile_files.hpp"

#include <algorithm>

namespace perdure {
namespace {

std::string bytes_after_power_cut(const VolatileFiles::File& file, std::mt19937_64& chance) {
  constexpr std::size_t kSectorBytes = 512;
  enum class Loss : std::uint8_t { kAll, kNone, kEnd, kZeroedSectors, kStaleSectors };
  const auto loss = static_cast<Loss>(chance() % 5);
  if (loss == Loss::kAll) return file.bytes.substr(0, file.synced);
  if (loss == Loss::kNone) return file.bytes;
  if (loss == Loss::kEnd)
    return file.bytes.substr(0, file.synced + chance() % (file.bytes.size() - file.synced + 1));

  // The file's new size arrived, but not all that it covers.
  std::string bytes = file.bytes;
  for (std::size_t at = file.synced; at < bytes.size();) {
    const std::size_t count = std::min(kSectorBytes - at % kSectorBytes, bytes.size() - at);
    const char filler = loss == Loss::kZeroedSectors ? '\0' : static_cast<char>(chance());
    if (chance() % 2 == 0) bytes.replace(at, count, count, filler);
    at += count;
  }
  return bytes;
}

}  // namespace

std::shared_ptr<VolatileFiles::File> VolatileFiles::find(const std::string& name) const {
  const auto found = history_.back().find(name);
  return found == history_.back().end() ? nullptr : found->second;
}

std::shared_ptr<VolatileFiles::File> VolatileFiles::create(const std::string& name) {
  return next_names()[name] = std::make_shared<File>();
}

void VolatileFiles::rename(const std::string& from, const std::string& to) {
  const std::shared_ptr<File> file = find(from);
  Names& names = next_names();
  names.erase(from);
  if (file) names[to] = file;
}

void VolatileFiles::remove(const std::string& name) { next_names().erase(name); }

void VolatileFiles::sync_names() { history_.erase(history_.begin(), history_.end() - 1); }

VolatileFiles::Names& VolatileFiles::next_names() { return history_.emplace_back(history_.back()); }

FolderImage VolatileFiles::image() const {
  FolderImage files;
  for (const auto& [name, file] : history_.back()) files[name] = file->bytes;
  return files;
}

VolatileFiles VolatileFiles::copy() const {
  VolatileFiles copied = *this;
  std::map<const File*, std::shared_ptr<File>> copies;
  for (Names& names : copied.history_) {
    for (auto& [name, file] : names) {
      std::shared_ptr<File>& own = copies[file.get()];
      if (!own) own = std::make_shared<File>(*file);
      file = own;
    }
  }
  return copied;
}

VolatileFiles VolatileFiles::after_power_cut(std::mt19937_64& chance) const {
  VolatileFiles left;
  for (const auto& [name, file] : history_[chance() % history_.size()]) {
    const std::shared_ptr<File> kept = left.history_.back()[name] = std::make_shared<File>();
    kept->bytes = bytes_after_power_cut(*file, chance);
    kept->synced = kept->bytes.size();
  }
  return left;
}

}  // namespace perdure
