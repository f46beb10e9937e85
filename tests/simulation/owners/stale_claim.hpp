#pragma once

namespace perdure {

// A race that few seeds find. A daemon claims a waiting run whose owner has died, and reads its row. Before
// that read comes back, a person's answer queues the run, and the daemon has no room to drive it.
bool a_stale_claim_leaves_a_run_on_offer();

}  // namespace perdure
