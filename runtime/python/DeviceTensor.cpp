// onnxrule.DeviceTensor: an output that stays on the GPU, and can be an input of its session's later runs.
#include "runtime/python/Values.h"

#include <utility>

namespace onnxrule::python {
namespace {

struct DeviceTensor {
  PyObject base;
  onnxrule_value value;
  PyObject *session;
  const onnxrule_api *api;
};

DeviceTensor &tensorOf(PyObject *self) { return *reinterpret_cast<DeviceTensor *>(self); }

void deallocate(PyObject *self) {
  tensorOf(self).api->release(&tensorOf(self).value, 1);
  Py_DECREF(tensorOf(self).session);
  freeInstance(self);
}

PyObject *getShape(PyObject *self, void *) {
  return PyArray_IntTupleFromIntp(static_cast<int>(tensorOf(self).value.rank), tensorOf(self).value.dims);
}

PyObject *getDtype(PyObject *self, void *) {
  return guarded([&] { return share(reinterpret_cast<PyObject *>(dtypeOf(tensorOf(self).value.type))); });
}

PyObject *download(PyObject *self, PyObject *) {
  return guarded([&] {
    const onnxrule_value &value = tensorOf(self).value;
    auto *dtype = reinterpret_cast<PyArray_Descr *>(own(getDtype(self, nullptr)).release());
    Object array = own(PyArray_Empty(static_cast<int>(value.rank), value.dims, dtype, 0));
    onnxrule_error error;
    if (tensorOf(self).api->download(value.device, PyArray_DATA(reinterpret_cast<PyArrayObject *>(array.get())),
                                     &error))
      throw Failure{"RunError", error.message};
    return array;
  });
}

PyMethodDef methods[] = {{"numpy", download, METH_NOARGS, "Copies it to a new array."}, {}};
PyGetSetDef properties[] = {{"shape", getShape}, {"dtype", getDtype}, {}};
PyType_Slot slots[] = {
    {Py_tp_dealloc, reinterpret_cast<void *>(deallocate)}, {Py_tp_methods, methods}, {Py_tp_getset, properties}, {}};
PyType_Spec spec = {"onnxrule.DeviceTensor", sizeof(DeviceTensor), 0,
                    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};

} // namespace

PyTypeObject *deviceTensorType() {
  static PyObject *const type = own(PyType_FromSpec(&spec)).release();
  return reinterpret_cast<PyTypeObject *>(type);
}

Object adoptDeviceTensor(onnxrule_value &output, PyObject *session, const onnxrule_api &api) {
  Object object = own(PyType_GenericAlloc(deviceTensorType(), 0));
  DeviceTensor &tensor = tensorOf(object.get());
  tensor.value = std::exchange(output, {});
  tensor.session = Py_NewRef(session);
  tensor.api = &api;
  return object;
}

const onnxrule_value *asDeviceTensor(PyObject *object) {
  return Py_IS_TYPE(object, deviceTensorType()) ? &tensorOf(object).value : nullptr;
}

} // namespace onnxrule::python
