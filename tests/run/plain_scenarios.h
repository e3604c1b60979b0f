#pragma once

#include <map>
#include <string>

using Scenarios = std::map<std::string, void (*)()>;

Scenarios loop_scenarios();
