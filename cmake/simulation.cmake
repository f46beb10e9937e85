# The deterministic simulator. Unlike the other tests it is optimised, since it runs for as long as it is let.

add_executable(perdure_simulator)
perdure_add_sources(perdure_simulator tests/simulation)
target_link_libraries(perdure_simulator PRIVATE perdure_scheduler)
# Runs' nonces must follow from the seed.
target_link_options(perdure_simulator PRIVATE LINKER:--wrap=RAND_bytes)
add_test(NAME perdure_simulator COMMAND perdure_simulator --seeds 2000 --coverage --self-test)
add_test(NAME perdure_simulator_owners COMMAND perdure_simulator --seeds 500 --coverage --owners)
add_test(NAME perdure_simulator_waits COMMAND perdure_simulator --seeds 400 --coverage --waits)
add_test(NAME perdure_simulator_waits_owners COMMAND perdure_simulator --seeds 200 --coverage --waits --owners)
add_test(NAME perdure_simulator_effects COMMAND perdure_simulator --seeds 120 --coverage --effects)
add_test(NAME perdure_simulator_effects_owners COMMAND perdure_simulator --seeds 150 --coverage --effects --owners)
add_test(NAME perdure_simulator_conversations COMMAND perdure_simulator --seeds 200 --coverage --conversations)
add_test(NAME perdure_simulator_conversations_owners
         COMMAND perdure_simulator --seeds 300 --coverage --conversations --owners)
