#include "runtime/python/Caches.h"

#include "runtime/python/Values.h"

#include <algorithm>
#include <span>
#include <utility>

namespace onnxrule::python {
namespace {

constexpr const char *capsuleName = "onnxrule.cache";

/// Lives in a capsule, which is the base of its views.
struct Block {
  std::unique_ptr<void, void (*)(void *)> storage;
  void *data;
  int64_t capacity;
  size_t axis;
  /// Those of the newest view.
  std::vector<npy_intp> dims, strides;
  bool isClaimed = false;
};

Block &blockOf(PyObject *capsule) { return *static_cast<Block *>(PyCapsule_GetPointer(capsule, capsuleName)); }

Object makeBlock(onnxrule_value &output, size_t axis) {
  std::unique_ptr<Block> block(
      new Block{{std::exchange(output.storage, nullptr), free}, output.data, output.capacity, axis});
  block->strides.resize(output.rank);
  auto stride = static_cast<npy_intp>(onnxrule_type_size(output.type));
  for (size_t k = output.rank; k-- > 0; stride *= k == axis ? output.capacity : output.dims[k])
    block->strides[k] = stride;
  Object capsule = own(PyCapsule_New(block.get(), capsuleName, [](PyObject *self) { delete &blockOf(self); }));
  std::ignore = block.release();
  return capsule;
}

} // namespace

Object claimCache(PyObject *object, const onnxrule_port &port, size_t axis, onnxrule_value &value) {
  auto *array = reinterpret_cast<PyArrayObject *>(object);
  if (!PyArray_Check(object) || !PyCapsule_IsValid(PyArray_BASE(array), capsuleName))
    return nullptr;
  Block &block = blockOf(PyArray_BASE(array));
  size_t rank = PyArray_NDIM(array);
  if (block.isClaimed || block.axis != axis || PyArray_DESCR(array) != dtypeOf(port.type) ||
      !std::ranges::equal(std::span(PyArray_DIMS(array), rank), block.dims))
    return nullptr;
  block.isClaimed = true;
  value = {.type = port.type, .rank = rank, .dims = block.dims.data(), .data = block.data, .capacity = block.capacity};
  return share(PyArray_BASE(array));
}

Object adoptCache(onnxrule_value &output, size_t axis, PyObject *claimed) {
  Object capsule = claimed && blockOf(claimed).data == output.data ? share(claimed) : makeBlock(output, axis);
  Block &block = blockOf(capsule.get());
  block.dims.assign(output.dims, output.dims + output.rank);
  block.isClaimed = false;
  Object array = own(PyArray_NewFromDescr(&PyArray_Type, newDtypeOf(output.type), static_cast<int>(output.rank),
                                          block.dims.data(), block.strides.data(), block.data, 0, nullptr));
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.get()), capsule.release()) < 0)
    throw PendingException();
  return array;
}

} // namespace onnxrule::python
