// The runtime decides where the rows lie and how many there is room for, and has the old ones there (runtime/Abi.h).
#include "targets/kernels/Caches.h"

#include "targets/kernels/Passes.h"
#include "targets/kernels/Uses.h"

#include <algorithm>
#include <ranges>

namespace onnxrule::kernels {

using namespace stage;

namespace {

/// The rows of a map that follow those which it copies from another tensor.
struct NewRows {
  int axis;
  /// Over the new rows alone, and their places in the map.
  Exprs indices, places;
  Expr element;
};

std::optional<NewRows> rowsAppendedTo(Tensor *past, const Tensor *map) {
  if (past->rank() != map->rank() || past->type == DType::String || past->shape == map->shape)
    return std::nullopt;
  auto axis = static_cast<int>(std::ranges::mismatch(past->shape, map->shape).in1 - past->shape.begin());
  Exprs old = newIndices(past->shape);
  Exprs grown = past->shape;
  grown[axis] = map->shape[axis];
  Expr added = sub(grown[axis], past->shape[axis]);
  if (grown != map->shape || added->range.low < 0 || elementOf(map, old) != load(past, old))
    return std::nullopt;

  NewRows rows = {axis, old, old};
  rows.indices[axis] = newIndex(added);
  rows.places[axis] = add(past->shape[axis], rows.indices[axis]);
  rows.element = elementOf(map, rows.places);
  if (std::ranges::any_of(loadsIn(rows.element), [&](Expr load) { return load->tensor == past; }))
    return std::nullopt;
  return rows;
}

Update writeRows(Tensor *stored, const NewRows &rows) {
  Block body;
  body.statements.emplace_back(Write{stored, rows.places, rows.element, boolConst(true)});
  for (Expr index : std::views::reverse(rows.indices)) {
    Loop loop = {.index = index, .isParallel = index != rows.indices.back(), .body = std::move(body)};
    body = {};
    body.statements.emplace_back(std::move(loop));
  }
  return {.tensors = {stored}, .body = std::move(body)};
}

/// Exporters leave plain copies between an input and the map that appends to it, and between that and the output.
void bypassCopies(Program &program) {
  std::unordered_map<const Tensor *, Tensor *> originals;
  auto bypass = [&](Expr node) {
    bool readsCopy = node->op == Op::Load && originals.contains(node->tensor);
    return readsCopy ? load(originals[node->tensor], indicesOf(node), guardOf(node)) : node;
  };
  for (Statement &statement : program.body.statements) {
    Tensor *map = mapOf(statement);
    if (map == nullptr)
      continue;
    map->body = transform(map->body, bypass);
    Tensor *source = map->body->op == Op::Load ? map->body->tensor : nullptr;
    if (source != nullptr && source->shape == map->shape && map->body == load(source, map->indices))
      originals[map] = source;
  }
  for (Operand &output : program.body.yields)
    if (auto **tensor = std::get_if<Tensor *>(&output); tensor != nullptr && originals.contains(*tensor))
      *tensor = originals[*tensor];
}

/// The inputs that one statement alone reads, with their positions. No other could follow a stride that has room in it.
std::unordered_map<Tensor *, size_t> findInputsReadOnce(Program &program) {
  std::unordered_map<const Tensor *, int> readers;
  for (Tensor *output : tensorsAmong(program.body.yields))
    ++readers[output];
  forEachStatement(program.body, [&](Statement &statement) {
    Tensors operands = operandsOf(statement);
    for (Tensor *operand : std::unordered_set(operands.begin(), operands.end()))
      ++readers[operand];
  });
  std::unordered_map<Tensor *, size_t> inputs;
  for (Statement &statement : program.body.statements) {
    const auto *unbox = std::get_if<Unbox>(&statement);
    if (unbox == nullptr || readers[unbox->tensor] != 1)
      continue;
    size_t position = std::ranges::find(program.inputHandles, unbox->handle) - program.inputHandles.begin();
    if (position < program.inputs.size() && program.inputs[position].nesting.front() == Port::Kind::Tensor)
      inputs.emplace(unbox->tensor, position);
  }
  return inputs;
}

} // namespace

std::vector<Cache> growCachesInPlace(Program &program) {
  bypassCopies(program);
  removeDeadCode(program);
  std::unordered_map<Tensor *, size_t> inputs = findInputsReadOnce(program);
  std::vector<Operand> &outputs = program.body.yields;
  std::vector<Cache> caches;
  std::vector<Statement> statements;
  for (Statement &statement : program.body.statements) {
    Tensor *map = mapOf(statement);
    size_t output = std::ranges::find(outputs, Operand(map)) - outputs.begin();
    bool isOutput = output < outputs.size() && program.outputs[output].nesting.front() == Port::Kind::Tensor;
    for (Tensor *past : isOutput ? operandsOf(statement) : Tensors()) {
      std::optional<NewRows> rows = inputs.contains(past) ? rowsAppendedTo(past, map) : std::nullopt;
      if (!rows)
        continue;
      Exprs shape = map->shape;
      Exprs arguments = {intConst(static_cast<int64_t>(caches.size())), shape[rows->axis]};
      shape[rows->axis] = newDim("capacity");
      Tensor *stored = newTensor(map->type, shape, map->origin);
      statements.emplace_back(Let{shape[rows->axis], hostCall("grow_cache", DType::I64, arguments)});
      statements.emplace_back(writeRows(stored, *rows));
      map->body = load(stored, map->indices);
      outputs[output] = stored;
      caches.push_back({inputs[past], output, static_cast<size_t>(rows->axis)});
      break;
    }
    statements.push_back(std::move(statement));
  }
  program.body.statements = std::move(statements);
  return caches;
}

} // namespace onnxrule::kernels
