#include "targets/kernels/Regions.h"

#include "gen/stage/Polynomial.h"

#include <algorithm>

namespace onnxrule::kernels {

using namespace stage;

namespace {

constexpr int64_t maxWindow = 1 << 16;

/// Whether `value` never falls as `index` rises.
bool risesWith(Expr value, Expr index) {
  return std::ranges::all_of(Polynomial(value).getTerms(), [&](const Polynomial::Term &term) {
    if (std::ranges::none_of(term.atoms, [&](Expr atom) { return dependsOn(atom, index); }))
      return true;
    Expr atom = term.atoms[0];
    return term.coefficient > 0 && term.atoms.size() == 1 &&
           (atom == index || (atom->op == Op::FloorDiv && atom->operands[0] == index && asInt(atom->operands[1]) > 0));
  });
}

std::optional<Span> spanRead(const Tensor *reader, const Region &region, Expr load, int axis) {
  Expr position = indicesOf(load)[axis];
  Exprs partial;
  Substitution first, last, furthest;
  const Layout &layout = load->tensor->layout;
  bool overhangs = !isTrue(guardOf(load)) || (layout.zeroed && layout.before[axis] + layout.after[axis] > 0);
  for (int own = 0; own < reader->rank(); ++own) {
    const Span &span = region[own];
    Expr index = reader->indices[own];
    if (span.isWhole() || !dependsOn(position, index))
      continue;
    if (asInt(span.room) != 1 && !risesWith(position, index))
      return std::nullopt;
    partial.push_back(index);
    first[index] = span.start;
    last[index] = add(span.start, sub(span.extent, intConst(1)));
    furthest[index] = add(span.start, sub(span.room, intConst(1)));
    overhangs |= span.overhangs;
  }
  if (partial.empty())
    return Span::whole(load->tensor->shape[axis]);

  // The terms that move with other indices make a window around the rest.
  Polynomial window;
  Polynomial terms(position);
  for (const Polynomial::Term &term : terms.getTerms())
    if (std::ranges::any_of(Polynomial(term).toExpr()->freeVars,
                            [&](Expr var) { return var->op == Op::Index && !first.contains(var); }))
      window = window + Polynomial(term);
  Range reach = window.toExpr()->range;
  if (position->readsData || dependsOnAny(window.toExpr(), partial) || reach.low < -maxWindow || reach.high > maxWindow)
    return std::nullopt;
  Expr centre = (terms - window).toExpr();
  Expr start = add(substitute(centre, first), intConst(reach.low));
  auto extentTo = [&](const Substitution &end) {
    return sub(add(substitute(centre, end), intConst(reach.high + 1)), start);
  };
  Span span = {start, extentTo(last), extentTo(furthest), overhangs};
  return isConst(span.room) && !span.isWhole() ? std::optional(span) : std::nullopt;
}

} // namespace

std::optional<Region> regionRead(const Tensor *reader, const Region &region, Expr load) {
  Region read;
  for (int axis = 0; axis < load->tensor->rank(); ++axis) {
    std::optional<Span> span = spanRead(reader, region, load, axis);
    if (!span)
      return std::nullopt;
    read.push_back(*span);
  }
  return read;
}

std::optional<Region> hull(Region first, const Region &second) {
  for (size_t axis = 0; axis < first.size(); ++axis) {
    Span &span = first[axis];
    const Span &other = second[axis];
    std::optional<int64_t> earlier = asInt(sub(span.start, other.start));
    std::optional<int64_t> later = asInt(sub(add(other.start, other.extent), add(span.start, span.extent)));
    if (!earlier || !later)
      return std::nullopt;
    Expr before = intConst(std::max<int64_t>(*earlier, 0));
    Expr growth = add(before, intConst(std::max<int64_t>(*later, 0)));
    span = {sub(span.start, before), add(span.extent, growth), add(span.room, growth),
            span.overhangs || other.overhangs};
  }
  return first;
}

} // namespace onnxrule::kernels
