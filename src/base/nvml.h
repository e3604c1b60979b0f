#pragma once

#include <map>
#include <string>

namespace stepscope::detail {

/// NVIDIA's management library, loaded at run time so that no build needs it. It makes no CUDA
/// context and synchronises nothing.
class Nvml {
 public:
  Nvml();
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  void add_figures(std::map<std::string, double>& figures) const;
  /// Empty if it works, or if there is no driver.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  /// Returns NVML's status.
  template <class... Arguments>
  int call(const char* function, Arguments... arguments) const;

  void* library_;
  std::map<unsigned, void*> devices_;
  std::string error_;
  int process_ = 0;  ///< The one that initialised it.
};

}  // namespace stepscope::detail
