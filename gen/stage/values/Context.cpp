#include "gen/stage/values/Context.h"

#include "gen/stage/values/Bounds.h"
#include "gen/stage/values/Scalars.h"

#include <algorithm>
#include <filesystem>

namespace onnxrule::stage {

Region::Region(Place place, Expr path)
    : parent(context().region), place(place), path(path), firstId(newDim("mark")->id) {}

Region::Region() : Region(region().place, region().path) {}

bool Region::onlyVerifies() const {
  return std::ranges::all_of(block.statements, [](const Statement &s) { return std::holds_alternative<Verify>(s); });
}

Frame::Frame(const char *file, int line) { context().frames.push_back({file, line}); }
Frame::~Frame() { context().frames.pop_back(); }
void at(int line) { context().frames.back().line = line; }

namespace {

bool isMark(char byte) {
  return byte == Message::integerMark || byte == Message::floatMark || byte == Message::stringMark;
}

std::string locate(const std::string &reason) {
  std::string result = reason;
  if (Context::current == nullptr || context().operatorName.empty())
    return result;
  const Context &state = context();
  result = "node \"" + state.nodeName + "\" (" + std::string(state.operatorName) + "): " + reason;
  for (auto frame = state.frames.rbegin(); frame != state.frames.rend(); ++frame)
    result += std::string(frame == state.frames.rbegin() ? " [rule at " : ", called from ") + frame->file + ":" +
              std::to_string(frame->line);
  return state.frames.empty() ? result : result + "]";
}

} // namespace

RuleError::RuleError(const std::string &reason) : CompileError(locate(reason)), regionId(0) {
  if (Context::current != nullptr) {
    message = forRun(plainMessage(reason));
    regionId = region().firstId;
  }
}

void reject(const std::string &reason) { throw RuleError(reason); }

void fail(const Message &reason) {
  RuleError error(render(reason));
  error.message = forRun(reason);
  error.isFailure = true;
  throw std::move(error);
}

void fail(const std::string &reason) { fail(plainMessage(reason)); }

Message forRun(const Message &reason) {
  Message result = plainMessage(context().nodeName + " (" + std::string(context().operatorName) + "): ");
  result.text += reason.text;
  result.arguments = reason.arguments;
  if (!context().frames.empty()) {
    // Without the folders, which say nothing where the model runs.
    auto [path, line] = context().frames.back();
    std::string file = std::filesystem::path(path).filename();
    result.text += plainMessage(" [rule at " + file + ":" + std::to_string(line) + "]").text;
  }
  return result;
}

Message plainMessage(std::string_view text) {
  Message result{std::string(text), {}};
  std::ranges::replace_if(result.text, [](char byte) { return isMark(byte) || byte == '\0'; }, '?');
  return result;
}

std::string render(const Message &message) {
  std::string result;
  auto argument = message.arguments.begin();
  for (char byte : message.text) {
    if (!isMark(byte)) {
      result += byte;
      continue;
    }
    Expr value = *argument++;
    result += value->op == Op::Var && !value->readsData ? value->text : "?";
  }
  return plainMessage(result).text;
}

void emit(Statement statement) { region().block.statements.push_back(std::move(statement)); }

void adopt(Region &inner) {
  for (Statement &statement : inner.block.statements)
    emit(std::move(statement));
  inner.block.statements.clear();
  region().boundValues.merge(inner.boundValues);
  region().verified.merge(inner.verified);
}

void require(Expr condition, Thunk reason) {
  condition = resolve(condition);
  if (isTrue(condition))
    return;
  if (isFalse(condition))
    fail(messageOf(reason()));
  for (Region *outer = &region(); outer != nullptr; outer = outer->parent)
    if (outer->verified.contains(condition))
      return;
  if (Verify check{condition, forRun(messageOf(reason()))}; !learnBounds(check))
    emit(std::move(check));
  region().verified.insert(condition);
}

void requireGraph(std::string_view what) {
  if (region().place != Place::Graph)
    reject(std::string(what) + " is not possible in an element or an update");
}

Expr evaluateNow(Expr value, std::string_view name, Range range) {
  if (isConst(value))
    return value;
  for (Region *outer = &region(); outer != nullptr; outer = outer->parent)
    if (auto found = outer->boundValues.find(value); found != outer->boundValues.end())
      return found->second;
  Expr var = newVar(value->type, name, true, range);
  emit(Let{var, value});
  return region().boundValues[value] = var;
}

Expr abbreviate(Expr value) {
  // Up to here, proofs about the terms are worth the time that they take.
  constexpr size_t maxTerms = 16;
  bool isLong = (value->op == Op::Add || value->op == Op::Broadcast) && value->operands.size() > maxTerms;
  if (!isLong || value->hasCheck || region().place != Place::Graph)
    return value;
  return evaluateNow(resolve(value), "size", value->range);
}

Expr bindDim(Expr dim) {
  dim = resolve(dim);
  require(atMost(intConst(0), dim), [&] { return interpolate({text("a dim would be "), scalar(dim)}); });
  if (!dim->readsData)
    return dim;
  for (Region *outer = &region(); outer != nullptr; outer = outer->parent)
    if (auto found = outer->boundValues.find(dim); found != outer->boundValues.end() && !found->second->readsData)
      return found->second;
  require(atMost(dim, intConst(maxDim)),
          [&] { return interpolate({text("a dim of "), scalar(dim), text(" is too large")}); });
  Expr var = newDim("dim");
  emit(Let{var, dim});
  context().dimsFromData.insert(var);
  return region().boundValues[dim] = var;
}

Expr resolve(Expr expr) {
  if (!expr->readsData || !expr->freeVars.empty() || !readsOnlyKnown(expr))
    return expr;
  return transform(expr, [](Expr node) {
    if (node->op != Op::Load || !std::ranges::all_of(node->operands, isConst) ||
        !isTrue(inBounds(indicesOf(node), node->tensor->shape)))
      return node;
    Expr element = evaluateElement(node->tensor, indicesOf(node));
    return element != nullptr ? element : node;
  });
}

} // namespace onnxrule::stage
