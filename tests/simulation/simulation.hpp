#pragma once

#include "tests/simulation/chronicle.hpp"
#include "tests/simulation/climate.hpp"

namespace perdure {

// In these seeds, processes of tasks report steps of their own.
inline bool is_external_seed(std::uint64_t seed) { return seed % 4 == 0; }

// Plays one seed to its end or its first violation. The DAG file goes in the folder, which no other thread
// may be using.
void simulate(std::uint64_t seed, Sabotage sabotage, const std::string& folder, Chronicle& chronicle);
// The same for several daemons on one shared store.
void simulate_owners(std::uint64_t seed, Sabotage sabotage, const std::string& folder, Chronicle& chronicle);
// The same for sleeps, signals, questions, child runs and concurrency keys, on one machine or on several.
void simulate_waits(std::uint64_t seed, bool several_owners, Sabotage sabotage, const std::string& folder,
                    Chronicle& chronicle);
// The same for checks and undo.
void simulate_effects(std::uint64_t seed, bool several_owners, Sabotage sabotage, const std::string& folder,
                      Chronicle& chronicle);
// The same for sessions, messages, compaction and budgets.
void simulate_conversations(std::uint64_t seed, bool several_owners, Sabotage sabotage,
                            const std::string& folder, Chronicle& chronicle);
// Makes runs' nonces and ids follow from the seed.
void seed_random_bytes(std::uint64_t seed);

// What a set of seeds must have reached for its silence to mean anything, and did not.
std::vector<std::string> situations_missing_from(const Tallies& tallies);
std::vector<std::string> situations_missing_among_owners(const Tallies& tallies);
std::vector<std::string> situations_missing_among_waits(const Tallies& tallies, bool several_owners);
std::vector<std::string> situations_missing_among_effects(const Tallies& tallies, bool several_owners);
std::vector<std::string> situations_missing_among_conversations(const Tallies& tallies);

}  // namespace perdure
