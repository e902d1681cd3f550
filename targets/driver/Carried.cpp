#include "targets/driver/Carried.h"

namespace onnxrule::driver {

struct CarriedFile {
  const char *name, *begin, *end;
};

/// From the assembly file that CMake writes. It ends with a null name.
extern "C" const CarriedFile onnxrule_carried[];

std::optional<std::string_view> findCarried(std::string_view name) {
  for (const CarriedFile *file = onnxrule_carried; file->name; ++file)
    if (name == file->name)
      return std::string_view(file->begin, file->end);
  return std::nullopt;
}

} // namespace onnxrule::driver
