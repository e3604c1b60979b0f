#pragma once

// The two libraries differ only in a prefix.
#ifdef STEPSCOPE_ZLIB_NG
#include <zlib-ng.h>
#define ZLIB_CALL(name) zng_##name
using ZlibStream = zng_stream;
#else
#define ZLIB_CONST
#include <zlib.h>
#define ZLIB_CALL(name) name
using ZlibStream = z_stream;
#endif

inline constexpr int kLargestWindowWithGzipHeader = 15 + 16;
