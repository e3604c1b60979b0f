#include "profile/address_map.h"

#include <map>
#include <random>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

TEST_CASE("An address map agrees with std::map through random changes") {
  const std::int64_t spread = GENERATE(8, 300, 5000);
  const std::int64_t alignment = GENERATE(1, 64, std::int64_t{1} << 40U);
  std::mt19937 random(static_cast<unsigned>(spread));
  std::uniform_int_distribution<std::int64_t> places(-spread, spread);
  stepscope::detail::AddressMap<int> ours;
  std::map<std::int64_t, int> expected;
  int disagreements = 0;
  for (int change = 1; change < 50'000; ++change) {
    const std::int64_t address = places(random) * alignment;
    if (random() % 2 == 0) {
      disagreements += (ours[address] += change) != (expected[address] += change) ? 1 : 0;
    } else {
      const auto known = expected.extract(address);
      disagreements += ours.take(address).value_or(0) != (known ? known.mapped() : 0) ? 1 : 0;
    }
  }
  CHECK(disagreements == 0);
  std::size_t size = 0;
  ours.for_each([&](int /*value*/) { ++size; });
  CHECK(size == expected.size());
}
