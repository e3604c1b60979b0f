#include "capture/recorder/row_snapshot.h"

#include "capture/recorder/corrections.h"

namespace stepscope::detail {

void RowSnapshot::move_to(ProfileData& data) && {
  RowStore sum(limits_);
  for (const auto& store : std::exchange(stores_, {})) {
    sum.add(*store);
  }
  for (Row& row : std::exchange(rows_, {})) {
    sum.add(std::move(row.entry), row.added_at);
  }
  sum.fold();
  data.key_storage = std::make_shared<std::pair<std::shared_ptr<const void>, std::vector<HeldKey>>>(
      registry_, std::move(sum).move_to(data));
  apply_corrections(data.entries);
}

}  // namespace stepscope::detail
