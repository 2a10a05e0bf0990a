#pragma once

#include <string>

namespace holdfast::bench {

/// Sends the same requests straight to the scripted upstream and through the program `holdfast`, and prints
/// both replies. False if Holdfast did not hold in every case.
bool run_demo(const std::string& holdfast);

}  // namespace holdfast::bench
