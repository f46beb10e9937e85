#pragma once

#include "tests/simulation/campaign.hpp"

namespace perdure {

// Prints each failure with the command that reproduces it, and returns whether there were none.
bool print_failures(const Campaign& campaign, const CampaignReport& report);

// Runs the regression seeds, checks that a seed always gives one trace, and that each sabotage is caught.
bool test_the_simulator(unsigned jobs);

}  // namespace perdure
