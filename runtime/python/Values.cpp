#include "runtime/python/Values.h"

#include <algorithm>
#include <array>
#include <utility>

namespace onnxrule::python {
namespace {

/// Thrown for a value that doesn't fit its input.
struct Mismatch {
  std::string reason;
};

PyArrayObject *asArray(PyObject *object) { return reinterpret_cast<PyArrayObject *>(object); }
std::string nameOf(PyArray_Descr *dtype) { return textOf(reinterpret_cast<PyObject *>(dtype)); }

/// An array must have the input's type. Plain Python numbers adopt it, unless that would drop a fraction.
void checkElements(PyObject *object, onnxrule_type type) {
  if (type == ONNXRULE_STRING)
    return;
  PyArray_Descr *wanted = dtypeOf(type);
  Object natural = own(PyArray_FROM_O(object));
  PyArrayObject *array = asArray(natural.get());
  bool fits = false;
  if (PyArray_Check(object) || PyArray_IsScalar(object, Generic))
    fits = PyArray_CanCastTypeTo(PyArray_DESCR(array), wanted, NPY_EQUIV_CASTING);
  else if (PyArray_SIZE(array) == 0 || PyArray_ISBOOL(array))
    fits = true;
  else if (PyArray_ISINTEGER(array))
    fits = type != ONNXRULE_BOOL;
  else if (PyArray_ISFLOAT(array))
    fits = nameOf(wanted).contains("float");
  if (!fits)
    throw Mismatch{"expected elements of " + nameOf(wanted) + ", got " + nameOf(PyArray_DESCR(array))};
}

/// Gives NumPy's complaints about a value as its reason, and lets other exceptions through.
std::string takeConversionError() {
  if (std::ranges::none_of(
          std::array{PyExc_ValueError, PyExc_TypeError, PyExc_OverflowError, PyExc_BufferError, PyExc_RuntimeError},
          PyErr_ExceptionMatches))
    throw PendingException();
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  Object owned[] = {Object(type), Object(value), Object(traceback)};
  return textOf(value);
}

Object tensorToPython(const onnxrule_value &tensor, PyObject *owner) {
  bool isText = tensor.type == ONNXRULE_STRING;
  Object array = own(PyArray_NewFromDescr(&PyArray_Type, newDtypeOf(tensor.type), tensor.rank, tensor.dims, nullptr,
                                          isText ? nullptr : tensor.data, isText ? 0 : NPY_ARRAY_CARRAY, nullptr));
  if (isText) {
    auto *strings = static_cast<const onnxrule_string *>(tensor.data);
    auto *elements = static_cast<PyObject **>(PyArray_DATA(asArray(array.get())));
    for (npy_intp k = 0, size = PyArray_SIZE(asArray(array.get())); k < size; ++k)
      Py_XDECREF(std::exchange(elements[k], decode({strings[k].data, strings[k].size}).release()));
  } else if (PyArray_SetBaseObject(asArray(array.get()), Py_NewRef(owner)) < 0) {
    throw PendingException();
  }
  return array;
}

Object toPython(const onnxrule_value &value, PyObject *owner) {
  auto item = [&](size_t k) { return toPython(value.items[k], owner); };
  switch (value.kind) {
  case ONNXRULE_TENSOR:
    return tensorToPython(value, owner);
  case ONNXRULE_SEQUENCE:
    return makeList(value.item_count, item);
  case ONNXRULE_OPTIONAL:
    return value.item_count ? item(0) : share(Py_None);
  case ONNXRULE_MAP:
    break;
  }
  Object keys = own(PyArray_ToList(asArray(item(0).get())));
  Object values = own(PyArray_ToList(asArray(item(1).get())));
  Object map = own(PyDict_New());
  for (Py_ssize_t k = 0; k < PyList_Size(keys.get()); ++k)
    if (PyDict_SetItem(map.get(), PyList_GetItem(keys.get(), k), PyList_GetItem(values.get(), k)) < 0)
      throw PendingException();
  return map;
}

} // namespace

PyArray_Descr *dtypeOf(onnxrule_type type) {
  static std::array<PyObject *, 256> dtypes;
  PyObject *&dtype = dtypes.at(type);
  if (!dtype)
    dtype = own(PyObject_CallFunction(importName("onnxrule.types", "dtype_of").get(), "i", type)).release();
  return reinterpret_cast<PyArray_Descr *>(dtype);
}

PyArray_Descr *newDtypeOf(onnxrule_type type) {
  Py_INCREF(reinterpret_cast<PyObject *>(dtypeOf(type)));
  return dtypeOf(type);
}

/// What an OrtValue holds, an array over the memory of another library's tensor, or else the object.
PyObject *InputConverter::unwrap(PyObject *object) {
  if (PyArray_Check(object) || PyList_Check(object) || PyDict_Check(object))
    return object;
  if (PyObject_IsInstance(object, importName("onnxrule.binding", "OrtValue").get()) == 1)
    return keep(own(PyObject_GetAttrString(object, "_value")));
  if (!PyObject_HasAttrString(object, "__dlpack__"))
    return object;
  return keep(own(PyObject_CallFunctionObjArgs(importName("numpy", "from_dlpack").get(), object, nullptr)));
}

onnxrule_value InputConverter::convert(PyObject *object, const onnxrule_port &port) {
  std::string reason;
  try {
    return convertNested(keep(share(object)), port, 0);
  } catch (const Mismatch &mismatch) {
    reason = mismatch.reason;
  } catch (const PendingException &) {
    reason = takeConversionError();
  }
  throw Failure{"InvalidArgument", "input '" + std::string(port.name) + "': " + reason};
}

onnxrule_value InputConverter::convertNested(PyObject *object, const onnxrule_port &port, size_t level) {
  object = unwrap(object);
  onnxrule_kind kind = port.nesting[level];
  if (kind == ONNXRULE_TENSOR)
    return convertTensor(object, port.type);

  if (kind == ONNXRULE_MAP) {
    if (!PyDict_Check(object))
      throw Mismatch{"expected a dict, got " + typeNameOf(object)};
    auto *items = allocator.allocate_object<onnxrule_value>(2);
    items[0] = convertTensor(keep(own(PyDict_Keys(object))), port.key_type);
    items[1] = convertTensor(keep(own(PyDict_Values(object))), port.type);
    return {.kind = kind, .item_count = 2, .items = items};
  }

  if (kind == ONNXRULE_SEQUENCE && !PyList_Check(object) && !PyTuple_Check(object))
    throw Mismatch{"expected a list, got " + typeNameOf(object)};
  PyObject *contents =
      keep(own(kind == ONNXRULE_SEQUENCE ? PySequence_Tuple(object) : PyTuple_Pack(object != Py_None, object)));
  size_t count = PyTuple_Size(contents);
  auto *items = allocator.allocate_object<onnxrule_value>(count);
  for (size_t k = 0; k < count; ++k)
    items[k] = convertNested(PyTuple_GetItem(contents, k), port, level + 1);
  return {.kind = kind, .item_count = count, .items = items};
}

onnxrule_value InputConverter::convertTensor(PyObject *object, onnxrule_type type) {
  PyArrayObject *array = asArray(object);
  if (!PyArray_Check(object) || PyArray_DESCR(array) != dtypeOf(type) || !PyArray_ISCARRAY_RO(array)) {
    if (const onnxrule_value *kept = asDeviceTensor(object))
      return *kept;
    if (object == Py_None)
      throw Mismatch{"expected an array, got None"};
    checkElements(object, type);
    int flags = NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST;
    array = asArray(keep(own(PyArray_FromAny(object, newDtypeOf(type), 0, 0, flags, nullptr))));
  }
  // Assigning to an array's `shape` frees its dims.
  size_t rank = PyArray_NDIM(array);
  auto *dims = allocator.allocate_object<int64_t>(rank);
  std::copy_n(PyArray_DIMS(array), rank, dims);
  void *data = type == ONNXRULE_STRING ? convertStrings(array) : PyArray_DATA(array);
  return {.kind = ONNXRULE_TENSOR, .type = type, .rank = rank, .dims = dims, .data = data};
}

onnxrule_string *InputConverter::convertStrings(PyArrayObject *array) {
  size_t size = PyArray_SIZE(array);
  auto *strings = allocator.allocate_object<onnxrule_string>(size);
  for (size_t k = 0; k < size; ++k) {
    PyObject *element = static_cast<PyObject **>(PyArray_DATA(array))[k];
    bool isText = PyUnicode_CheckExact(element) || PyUnicode_Check(element);
    if (!isText && !PyBytes_Check(element))
      throw Mismatch{"expected strings, got an element of type " + typeNameOf(element)};
    Py_ssize_t length = 0;
    if (const char *text = isText ? PyUnicode_AsUTF8AndSize(keep(share(element)), &length) : nullptr) {
      strings[k] = {text, size_t(length)};
      continue;
    }
    PyErr_Clear(); // Text with lone surrogates stands for bytes that are not UTF-8.
    PyObject *bytes = keep(isText ? encode(element) : share(element));
    strings[k] = {PyBytes_AsString(bytes), size_t(PyBytes_Size(bytes))};
  }
  return strings;
}

Object adoptOutput(onnxrule_value &output) {
  if (!output.storage)
    return toPython(output, Py_None);
  auto release = [](PyObject *capsule) { free(PyCapsule_GetPointer(capsule, nullptr)); };
  Object owner = own(PyCapsule_New(output.storage, nullptr, release));
  output.storage = nullptr;
  return toPython(output, owner.get());
}

} // namespace onnxrule::python
