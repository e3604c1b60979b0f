// A trainer that does not link stepscope, for `stepscope run`.

#include <exception>
#include <iostream>
#include <string>

#include "training.h"

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "Usage: unmodified_trainer DEVICE STEPS\n";
    return 2;
  }
  try {
    const Training training = make_training(arguments[1]);
    for (int left = std::stoi(arguments[2]); left > 0; --left) {
      training.step();
    }
    training.wait();
  } catch (const std::exception& error) {
    std::cerr << "unmodified_trainer: " << error.what() << '\n';
    return 1;
  }
}
