#pragma once

#include "cli/parser/command.h"

namespace gradmark {

Command train_command();
Command infer_command();
Command suite_command();
Command data_generate_command();
Command data_convert_command();
Command data_check_command();
Command data_bench_command();
Command probe_command();
Command checkpoint_command();
Command share_command();
Command doctor_command();
Command selftest_command();
Command launch_command();
Command report_command();
Command compare_command();
Command models_command();

}  // namespace gradmark
