#pragma once

// The libraries are built with hidden visibility; this marks what they export.
#define STEPSCOPE_API [[gnu::visibility("default")]]
