// The overloads of `Profiler::watch` that need LibTorch's modules, which are slow to compile.

#include <stepscope/profiler.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/nn/module.h>

#include <string>

namespace stepscope {
namespace {

/// "torch::nn::LinearImpl" is "Linear".
std::string short_type(std::string type) {
  type.resize(std::min(type.size(), type.find('<')));
  if (const std::size_t scope = type.rfind("::"); scope != std::string::npos) {
    type.erase(0, scope + 2);
  }
  constexpr std::string_view kSuffix = "Impl";
  if (type.size() > kSuffix.size() && type.ends_with(kSuffix)) {
    type.resize(type.size() - kSuffix.size());
  }
  return type;
}

std::string type_of(const torch::nn::Module& module) {
  return short_type(module.name());
}

std::string type_of(const torch::jit::Module& module) {
  const auto& name = module.type()->name();
  return name ? name->name() : "Module";
}

std::vector<c10::TensorImpl*> defined_in(const auto& tensors) {
  std::vector<c10::TensorImpl*> defined;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.defined()) {
      defined.push_back(tensor.unsafeGetTensorImpl());
    }
  }
  return defined;
}

template <class Module>
void add_layers(std::vector<LayerOutline>& layers, const Module& module, const std::string& path) {
  layers.push_back({.path = path,
                    .type = type_of(module),
                    .parameters = defined_in(module.parameters(/*recurse=*/false)),
                    .buffers = defined_in(module.buffers(/*recurse=*/false))});
  const std::string prefix = path.empty() ? "" : path + '.';
  for (const auto& child : module.named_children()) {
    if constexpr (std::is_same_v<Module, torch::jit::Module>) {
      add_layers(layers, child.value, prefix + child.name);
    } else {
      add_layers(layers, *child.value(), prefix + child.key());
    }
  }
}

ModelOutline outline_of(const auto& model, const std::string& name) {
  ModelOutline outline{.name = name.empty() ? type_of(model) : name};
  add_layers(outline.layers, model, "");
  return outline;
}

}  // namespace

void Profiler::watch(const torch::nn::Module& model, const std::string& name) {
  watch_tensors(&model, outline_of(model, name));
}

void Profiler::watch(const torch::jit::Module& model, const std::string& name) {
  watch_tensors(model._ivalue().get(), outline_of(model, name));
}

}  // namespace stepscope
