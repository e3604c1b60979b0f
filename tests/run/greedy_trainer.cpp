// Trains for a while, and then asks for more memory than any machine has.

#include <c10/core/CPUAllocator.h>
#include <torch/optim/adamw.h>
#include <torch/types.h>

#include <cstdint>
#include <string_view>
#include <vector>

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): it is to die of one.
  constexpr std::int64_t kTooMuch = std::int64_t{1} << 60U;
  const torch::Tensor weights = torch::ones({256, 256}, torch::requires_grad());
  torch::optim::AdamW optimizer({weights});
  for (int step = 0; step < 150; ++step) {
    optimizer.zero_grad();
    torch::ones({1, 256}).mm(weights).sum().backward();
    optimizer.step();
  }
  if (c10::GetCPUAllocator() != c10::GetDefaultCPUAllocator()) {
    return 1;  // Later steps must not pay for the first ones' memory figures.
  }
  if (count > 1 && std::string_view(arguments[1]) == "huge-vector") {
    const std::vector<char> bytes(std::size_t{1} << 60U);  // fault: huge-vector
    return bytes[static_cast<std::size_t>(weights.dim())];
  }
  return torch::empty({kTooMuch}, torch::kByte).defined() ? 0 : 1;  // fault: huge-tensor
}
