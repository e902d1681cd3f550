// The caller's arrays that a run writes its outputs into.
#pragma once

#include "runtime/python/Values.h"

#include <span>

namespace onnxrule::python {

class Destinations {
public:
  /// `arrays` is a list with an array or None for each output. Those that a run could not write directly are passed
  /// over.
  Destinations(PyObject *arrays, const onnxrule_info &info, std::span<const onnxrule_value> inputs);

  void offerTo(onnxrule_run_options &options);
  /// The array that the output was written into, or null.
  [[nodiscard]] PyObject *arrayHolding(size_t position, const onnxrule_value &output) const;

private:
  struct Destination {
    Object array;
    void *data = nullptr;
    std::vector<int64_t> dims;
  };
  std::vector<Destination> destinations;
};

} // namespace onnxrule::python
