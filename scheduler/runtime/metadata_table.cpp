#include "scheduler/runtime/metadata_table.hpp"

namespace perdure {

Result<void> MetadataTable::load() {
  if (is_loaded_) return {};
  PERDURE_ASSIGN(auto stored, runtime_.store().metadata_under(prefix_));
  for (auto& [name, text] : stored) entries_[name.substr(prefix_.size())].text = std::move(text);
  is_loaded_ = true;
  return {};
}

Json MetadataTable::get(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end() || !found->second.text) return nullptr;
  auto value = parse_json(*found->second.text);
  return value ? *std::move(value) : Json();
}

std::vector<std::string> MetadataTable::names() const {
  std::vector<std::string> all;
  for (const auto& [name, entry] : entries_) {
    if (entry.text) all.push_back(name);
  }
  return all;
}

void MetadataTable::set(const std::string& name, const Json& value) {
  std::optional<std::string> text = value.is_null() ? std::nullopt : std::optional(to_json(value));
  const auto known = entries_.find(name);
  if (known == entries_.end() ? !text : known->second.text == text) return;
  entries_[name] = {std::move(text), ++changes_};
  ++unwritten_;
  runtime_.write(metadata_write(prefix_ + name, value), [this] { --unwritten_; });
  if (follows_) runtime_.coordinator().tell(kNoMember, "cell:" + prefix_, name);
}

void MetadataTable::follow(std::function<void(const std::string&)> on_change) {
  follows_ = true;
  on_change_ = std::move(on_change);
  runtime_.coordinator().on({"cell:" + prefix_}, [this](const std::string& name) { catch_up(name, [] {}); });
  runtime_.coordinator().on({topics::kGap}, [this](const std::string&) { catch_up(std::nullopt, [] {}); });
}

// Its reads go in order, so that none brings back an older value.
void MetadataTable::catch_up(const std::optional<std::string>& name, std::function<void()> done) {
  if (!is_loaded_ || !runtime_.coordinator().is_shared()) return done();
  const auto read = [this, name, before = changes_, done = std::move(done)] {
    runtime_.side().request(
        [&store = runtime_.store(), prefix = prefix_, name] {
          return store.metadata_from(prefix, name.value_or(""), name ? 1 : SIZE_MAX);
        },
        [this, name, before, done](const auto& stored) {
          // Also after a failure, which `done` finds out about.
          stored ? take_in(name, *stored, before) : runtime_.fail(stored.error());
          done();
        },
        prefix_);
  };
  unwritten_ == 0 ? read() : runtime_.when_durable(read);
}

void MetadataTable::take_in(const std::optional<std::string>& name,
                            const std::map<std::string, std::string>& stored, std::uint64_t changes_before) {
  std::vector<std::string> candidates = name ? std::vector{*name} : names();
  for (const auto& each : stored) {
    if (!name) candidates.push_back(each.first.substr(prefix_.size()));
  }
  for (const std::string& each : candidates) {
    const auto found = stored.find(prefix_ + each);
    const auto theirs = found == stored.end() ? std::nullopt : std::optional(found->second);
    Entry& ours = entries_[each];
    // A change of its own since the read was asked for comes later than what that found.
    if (ours.set_at > changes_before || ours.text == theirs) continue;
    ours.text = theirs;
    if (on_change_) on_change_(each);
  }
}

}  // namespace perdure
