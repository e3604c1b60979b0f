#pragma once

// LibTorch and Catch2 both define CHECK. Included before either, this leaves the name to Catch2.

#include <c10/util/Logging.h>

#undef CHECK
