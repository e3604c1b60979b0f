#include "model/compile_log.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace stepscope::detail {

void CompileLog::add(Recompile recompile) {
  if (recompiles.size() < kMostRecompiles) {
    recompiles.push_back(std::move(recompile));
    return;
  }
  const auto latest =
      std::find_if(recompiles.rbegin(), recompiles.rend(), [&](const Recompile& earlier) {
        return function_id_in(earlier.compile_id) == function_id_in(recompile.compile_id);
      });
  if (latest != recompiles.rend()) {
    recompile.count += latest->count;
    recompile.time_ns += latest->time_ns;
    recompile.hit_limit = recompile.hit_limit || latest->hit_limit;
    *latest = std::move(recompile);
    return;
  }
  const auto oldest = std::ranges::find(recompiles, false, &Recompile::hit_limit);
  recompiles.erase(oldest != recompiles.end() ? oldest : recompiles.begin());
  recompiles.push_back(std::move(recompile));
}

void CompileLog::add(const GraphBreak& graph_break) {
  const auto known = std::ranges::find_if(breaks, [&](const GraphBreak& each) {
    return each.location == graph_break.location && each.in_library == graph_break.in_library &&
           each.reason == graph_break.reason;
  });
  if (known == breaks.end()) {
    breaks.erase(breaks.begin(), breaks.begin() + (breaks.size() < kMostBreaks ? 0 : 1));
    breaks.push_back(graph_break);
    return;
  }
  std::vector<std::string>& ids = known->compile_ids;
  add_new(ids, graph_break.compile_ids);
  ids.erase(ids.begin(),
            ids.end() - static_cast<std::ptrdiff_t>(std::min(ids.size(), kMostIdsOfABreak)));
  if (graph_break.skips_function && !known->skips_function) {
    known->skips_function = true;
    known->function = graph_break.function;
  }
}

void CompileLog::add(CompilingStep step) {
  const auto place = std::ranges::lower_bound(steps, step.step, {}, &CompilingStep::step);
  if (place != steps.end() && place->step == step.step) {
    place->time_ns = std::max(place->time_ns, step.time_ns);
  } else if (steps.size() < kMostSteps) {
    steps.insert(place, step);
  }
}

void CompileLog::merge(const CompileLog& more) {
  const auto add_all = [this](const auto& items) {
    for (const auto& item : items) {
      add(item);
    }
  };
  add_all(more.recompiles);
  add_all(more.breaks);
  add_all(more.steps);
}

void CompileLog::forget_breaks_of(std::string_view compile_id) {
  for (GraphBreak& each : breaks) {
    std::erase(each.compile_ids, compile_id);
  }
  std::erase_if(breaks, [](const GraphBreak& each) { return each.compile_ids.empty(); });
}

std::int64_t CompileLog::time_in_step_ns(std::int64_t step) const {
  const auto found = std::ranges::lower_bound(steps, step, {}, &CompilingStep::step);
  return found != steps.end() && found->step == step ? found->time_ns : 0;
}

}  // namespace stepscope::detail
