#pragma once

#include "report/prices/price_list.h"
#include "report/prices/sheet.h"

// SkyPilot's vms.csv: one row for each instance and zone, in US dollars an hour.
namespace gradmark {

bool is_catalogue(const Sheet& sheet);

// `instance` is "p3.2xlarge", or with accelerators that are sold apart "n1-standard-8+T4:2". The prices are those of
// the cheapest zone, within `region` if there is one. Nothing if there is no such instance. Throws InputError.
std::optional<SystemPrices> look_up_instance(const Sheet& catalogue, const std::string& instance,
                                             const std::optional<std::string>& region);

std::vector<std::string> instance_names(const Sheet& catalogue);

}  // namespace gradmark
