#include "proxy/cli/command_line.hpp"

int main(int argc, char** argv) {
  return holdfast::cli::execute(argc, argv);
}
