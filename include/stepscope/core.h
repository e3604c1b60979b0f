#pragma once

// Everything that needs no LibTorch: link stepscope::core.

#include <stepscope/analysis.h>
#include <stepscope/context.h>
#include <stepscope/diff.h>
#include <stepscope/events.h>
#include <stepscope/guard.h>
#include <stepscope/hook.h>
#include <stepscope/key_averages.h>
#include <stepscope/load.h>
#include <stepscope/loop.h>
#include <stepscope/loop_driver.h>
#include <stepscope/merge.h>
#include <stepscope/profile.h>
#include <stepscope/schedule.h>
#include <stepscope/trainer.h>
#include <stepscope/trigger.h>
