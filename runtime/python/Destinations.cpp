#include "runtime/python/Destinations.h"

#include <algorithm>

namespace onnxrule::python {
namespace {

bool overlaps(const onnxrule_value &input, PyArrayObject *array) {
  if (input.kind != ONNXRULE_TENSOR)
    return std::ranges::any_of(std::span(input.items, input.item_count),
                               [&](const onnxrule_value &item) { return overlaps(item, array); });
  size_t bytes = onnxrule_type_size(input.type) * PyArray_MultiplyList(input.dims, static_cast<int>(input.rank));
  auto start = reinterpret_cast<uintptr_t>(input.data), other = reinterpret_cast<uintptr_t>(PyArray_DATA(array));
  return start < other + PyArray_NBYTES(array) && other < start + bytes;
}

} // namespace

Destinations::Destinations(PyObject *arrays, const onnxrule_info &info, std::span<const onnxrule_value> inputs)
    : destinations(info.output_count) {
  for (size_t k = 0; k < destinations.size(); ++k) {
    Object object = own(PySequence_GetItem(arrays, static_cast<Py_ssize_t>(k)));
    auto *array = reinterpret_cast<PyArrayObject *>(object.get());
    if (PyArray_Check(object.get()) && PyArray_ISCARRAY(array) &&
        PyArray_DESCR(array) == dtypeOf(info.outputs[k].type) &&
        std::ranges::none_of(inputs, [&](const onnxrule_value &input) { return overlaps(input, array); }))
      destinations[k] = {
          std::move(object), PyArray_DATA(array), {PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)}};
  }
}

void Destinations::offerTo(onnxrule_run_options &options) {
  options.context = this;
  options.allocate = [](void *self, size_t output, onnxrule_type, size_t rank, const int64_t *dims, size_t) {
    const Destination &destination = static_cast<Destinations *>(self)->destinations[output];
    return std::ranges::equal(destination.dims, std::span(dims, rank)) ? destination.data : nullptr;
  };
}

PyObject *Destinations::arrayHolding(size_t position, const onnxrule_value &output) const {
  return output.data == destinations[position].data ? destinations[position].array.get() : nullptr;
}

} // namespace onnxrule::python
