// Prints the error rates of diff's gate, on simulated runs.

#include <cstdio>

#include "support/simulated_runs.h"

int main() try {
  constexpr int kPairs = 2000;
  std::printf("\nPairs that trip the gate, and that it cannot judge, of %d\n%-40s%6s%22s%22s%22s\n",
              kPairs, "noise", "steps", "equal, gate 0", "equal, gate 5%", "10% slower, gate 5%");
  for (const test::Noise& noise : test::kNoises) {
    for (const int steps : {10, 20, 50}) {
      test::GateSimulation simulation(noise, steps);
      std::printf("%-40s%6d", noise.name, steps);
      for (const auto& [slowdown, gate] : {std::pair(0.0, 0.0), {0.0, 0.05}, {0.1, 0.05}}) {
        const auto [tripped, unjudged] = simulation.rates(slowdown, gate, kPairs);
        std::printf("%14.1f%%%6.1f%%", 100 * tripped, 100 * unjudged);
      }
      std::printf("\n");
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
