// Ownership and errors for Python's and NumPy's C APIs.
#pragma once

// The stable ABI, so that one wheel serves Python 3.11 and all later versions.
#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL onnxruleNumpyApi
#ifndef ONNXRULE_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <memory>
#include <string>

namespace onnxrule::python {

/// Thrown when a Python exception is set.
struct PendingException {};

/// Becomes the exception of this name in `onnxrule.errors`.
struct Failure {
  const char *exception;
  std::string message;
};

struct Decref {
  void operator()(PyObject *object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Decref>;

/// Takes the new reference that an API call returned.
inline Object own(PyObject *object) {
  if (!object)
    throw PendingException();
  return Object(object);
}
inline Object share(PyObject *object) { return Object(Py_NewRef(object)); }

inline Object importName(const char *module, const char *name) {
  return own(PyObject_GetAttrString(own(PyImport_ImportModule(module)).get(), name));
}

/// Bytes that are not UTF-8 become lone surrogates, which `encode` turns back.
inline Object decode(std::string_view text) {
  return own(PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape"));
}
inline Object encode(PyObject *text) { return own(PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape")); }

inline std::string textOf(PyObject *object) { return PyBytes_AsString(encode(own(PyObject_Str(object)).get()).get()); }
inline std::string typeNameOf(PyObject *object) { return textOf(own(PyType_GetName(Py_TYPE(object))).get()); }

/// The last step of destroying an instance of one of this module's classes.
inline void freeInstance(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

/// A list of `make(0)` to `make(count - 1)`.
template <typename Make> Object makeList(size_t count, Make make) {
  Object list = own(PyList_New(count));
  for (size_t k = 0; k < count; ++k)
    PyList_SetItem(list.get(), k, make(k).release());
  return list;
}

/// Gives what `body` gives, or else sets Python's exception and gives null.
template <typename Body> PyObject *guarded(Body body) noexcept {
  try {
    try {
      return body().release();
    } catch (const Failure &failure) {
      PyErr_SetObject(importName("onnxrule.errors", failure.exception).get(), decode(failure.message).get());
      return nullptr;
    }
  } catch (const PendingException &) {
    return nullptr;
  } catch (const std::bad_alloc &) {
    return PyErr_NoMemory();
  }
}

} // namespace onnxrule::python
