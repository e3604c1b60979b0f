#pragma once

#include <functional>
#include <memory>
#include <string>

namespace torch::nn {
class Module;
}  // namespace torch::nn

/// A small network and its optimizer. It knows nothing of stepscope.
struct Training {
  /// Its layers are "first", "second" and "last", each a `Linear`.
  std::shared_ptr<torch::nn::Module> model;
  /// Queues a forward pass, a backward pass and an update. It does not wait for the device.
  std::function<void()> step;
  /// Returns once the device has done all that was queued.
  std::function<void()> wait;
};

/// `device` is as in "cuda" or "cpu".
Training make_training(const std::string& device);
