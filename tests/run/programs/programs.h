#pragma once

// Ordinary programs, which know nothing of stepscope. They share one executable, because each file
// that includes torch/torch.h takes a minute to compile.

namespace mnist {
void run(int steps_per_epoch, int workers);
}

namespace gan {
void run(int steps);
}

namespace self_play {
void run(int steps);
}

namespace server {
void run(int requests_per_thread);
void run_until_killed();
}  // namespace server
