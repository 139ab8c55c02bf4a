#include <csignal>

#include "base/contains.h"
#include "base/error.h"
#include "base/process/heap.h"
#include "base/process/interrupt.h"
#include "cli/commands/commands.h"
#include "cli/compat/commands.h"
#include "cli/parser/parser.h"
#include "report/terminal/console.h"

int main(int argc, char** argv) {
  using namespace gradmark;
  keep_freed_memory();
  std::signal(SIGPIPE, SIG_IGN);
  // Above `ulimit -f`, a write is to fail as it does on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // A launcher may have left it ignored, and then our children could not be waited for.
  std::signal(SIGCHLD, SIG_DFL);
  try {
    std::vector commands{train_command(),         infer_command(),        suite_command(),      share_command(),
                         data_generate_command(), data_convert_command(), data_check_command(), data_bench_command(),
                         probe_command(),         checkpoint_command(),   doctor_command(),     selftest_command(),
                         launch_command(),        report_command(),       compare_command(),    models_command()};
    for (Command& command : replaced_tools()) commands.push_back(std::move(command));
    const auto invocation = parse_command_line(commands, {argv + 1, argv + argc});
    if (!invocation) return 0;
    // Their work is the files that they write, which is done with or without a place for messages.
    if (contains({"data generate", "data convert"}, invocation->command->name)) fill_closed_streams();
    return invocation->command->run(invocation->arguments);
  } catch (const Interrupted& interrupted) {
    return 128 + interrupted.signal;
  } catch (const Error& error) {
    print_message("error", error.what(), error.remedy());
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  } catch (const std::exception& error) {
    print_message("error", error.what(), "");
    return 1;
  }
}
