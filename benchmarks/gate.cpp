// Prints the error rates of diff's gate, on simulated runs.

#include <cstdio>

#include "support/simulated_runs.h"

int main() try {
  constexpr int kPairs = 2000;
  std::printf("\nPairs that trip the gate, of %d\n%-40s%6s%16s%16s%22s\n", kPairs, "noise", "steps",
              "equal, gate 0", "equal, gate 5%", "10% slower, gate 5%");
  for (const test::Noise& noise : test::kNoises) {
    for (const int steps : {10, 20, 50}) {
      test::GateSimulation simulation(noise, steps);
      const double any = simulation.trip_rate(0, 0, kPairs);
      const double equal = simulation.trip_rate(0, 0.05, kPairs);
      const double slower = simulation.trip_rate(0.1, 0.05, kPairs);
      std::printf("%-40s%6d%15.1f%%%15.1f%%%21.1f%%\n", noise.name, steps, 100 * any, 100 * equal,
                  100 * slower);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
