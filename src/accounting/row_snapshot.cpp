#include "accounting/row_snapshot.h"

namespace stepscope::detail {

void RowSnapshot::move_to(ProfileData& data) && {
  RowStore sum(limits_);
  for (const auto& store : std::exchange(stores_, {})) {
    sum.add(*store);
  }
  for (Row& row : std::exchange(rows_, {})) {
    sum.add(std::move(row.entry), row.added_at);
  }
  if (has_no_setup_) {
    RowStore whole_run(limits_);
    whole_run.add(std::move(sum), Outside::no);
    sum = std::move(whole_run);
  }
  sum.fold();
  data.key_storage = std::make_shared<std::pair<std::shared_ptr<const void>, std::vector<HeldKey>>>(
      registry_, std::move(sum).move_to(data));
  // Self time that was given back to a step of an earlier cycle has no call here.
  std::erase_if(data.entries, [](const auto& entry) { return entry.statistics.count == 0; });
}

}  // namespace stepscope::detail
