// Converts between Python's values and the C API's, without copying elements where it can.
#pragma once

#include "runtime/python/Objects.h"

#include "runtime/include/onnxrule.h"

#include <memory_resource>
#include <vector>

namespace onnxrule::python {

/// Makes the inputs of one run, and keeps alive what they point at, whatever other threads do to the feed meanwhile.
class InputConverter {
public:
  explicit InputConverter(std::pmr::memory_resource &memory) : allocator(&memory), kept(&memory) {}

  /// Checks kinds and element types, and leaves shapes to the model.
  onnxrule_value convert(PyObject *object, const onnxrule_port &port);

private:
  onnxrule_value convertNested(PyObject *object, const onnxrule_port &port, size_t level);
  onnxrule_value convertTensor(PyObject *object, onnxrule_type type);
  PyObject *unwrap(PyObject *object);
  onnxrule_string *convertStrings(PyArrayObject *array);
  PyObject *keep(Object object) { return kept.emplace_back(std::move(object)).get(); }

  std::pmr::polymorphic_allocator<> allocator;
  std::pmr::vector<Object> kept;
};

/// Takes over the output's storage, which the arrays then point into.
Object adoptOutput(onnxrule_value &output);

/// The class of outputs that stay on a device.
PyTypeObject *deviceTensorType();
/// Takes over such an output. It keeps `session` alive, whose library has the functions `api`.
Object adoptDeviceTensor(onnxrule_value &output, PyObject *session, const onnxrule_api &api);
/// Null if the object is not one.
const onnxrule_value *asDeviceTensor(PyObject *object);

PyArray_Descr *dtypeOf(onnxrule_type type);
/// For the NumPy functions that take a reference away.
PyArray_Descr *newDtypeOf(onnxrule_type type);

} // namespace onnxrule::python
