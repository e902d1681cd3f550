// A decoder's cache as NumPy sees it: a read-only view of the first rows of a block that has room for more.
#pragma once

#include "runtime/python/Objects.h"

#include "runtime/include/onnxrule.h"

namespace onnxrule::python {

/// If `object` views all the rows of its block, fills in `value` and gives the block, whose spare rows are then this
/// run's. Otherwise gives null: appending to an older view would overwrite the rows of a newer one.
Object claimCache(PyObject *object, const onnxrule_port &port, size_t axis, onnxrule_value &value);

/// The view of an output. It lies in the block that was `claimed`, which may be null, or brings storage of its own.
Object adoptCache(onnxrule_value &output, size_t axis, PyObject *claimed);

} // namespace onnxrule::python
