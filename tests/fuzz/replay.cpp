#include <iostream>

#include "fuzz/harness.h"

// Gives a parser the inputs on stdin, each after its length and a space, and prints 1 or 0 as it accepts each or not.
int main() {
  for (size_t size = 0; std::cin >> size && std::cin.ignore();) {
    std::string bytes(size, '\0');
    std::cin.read(bytes.data(), std::ssize(bytes));
    std::cout << (gradmark::accepts(bytes) ? 1 : 0) << std::flush;
  }
}
