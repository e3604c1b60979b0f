#include <stepscope/hooks/lambda_hook.h>

#include <stdexcept>
#include <utility>

namespace stepscope {

LambdaHook::LambdaHook(LambdaOptions options) : options_(std::move(options)) {
  if (options_.name.empty()) {
    throw std::invalid_argument("stepscope: the hook's name is empty; it labels the hook's time");
  }
}

void LambdaHook::call(const LambdaOptions::Callback& callback, Context& context) {
  if (callback) {
    callback(context);
  }
}

}  // namespace stepscope
