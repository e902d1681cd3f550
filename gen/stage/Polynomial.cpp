#include "gen/stage/Polynomial.h"

#include "gen/stage/ExprInternal.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace onnxrule::stage {
namespace {

using Term = Polynomial::Term;

int64_t wrappingAdd(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }
int64_t wrappingMul(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) * b); }

bool comesFirst(const Term &a, const Term &b) {
  if (a.atoms.size() != b.atoms.size())
    return a.atoms.size() > b.atoms.size();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, byId);
}

Term termOf(Expr expr) {
  Term term{1, {}};
  for (Expr factor : expr->op == Op::Mul ? ExprSpan(expr->operands) : ExprSpan(&expr, 1)) {
    if (factor->range.low == factor->range.high && !factor->hasCheck)
      term.coefficient = wrappingMul(term.coefficient, factor->range.low);
    else
      term.atoms.push_back(factor);
  }
  return term;
}

Expr exprOf(const Term &term) {
  Exprs factors = term.atoms;
  if (term.coefficient != 1 || factors.empty())
    factors.push_back(intConst(term.coefficient));
  return factors.size() == 1 ? factors[0] : intern(Op::Mul, DType::I64, factors);
}

std::optional<Term> divideTerm(const Term &dividend, const Term &divisor) {
  if (divisor.coefficient <= 0 || dividend.coefficient % divisor.coefficient != 0 ||
      !std::ranges::includes(dividend.atoms, divisor.atoms, byId))
    return std::nullopt;
  Term quotient{dividend.coefficient / divisor.coefficient, {}};
  std::ranges::set_difference(dividend.atoms, divisor.atoms, std::back_inserter(quotient.atoms), byId);
  return quotient;
}

Term commonFactor(const Term &a, const Term &b) {
  Term common{std::gcd(a.coefficient, b.coefficient), {}};
  std::ranges::set_intersection(a.atoms, b.atoms, std::back_inserter(common.atoms), byId);
  return common;
}

/// Coefficients wrap as i64 does. That suits a value, but a proof needs the true product.
bool multipliesExactly(const Polynomial &left, const Polynomial &right) {
  auto weight = [](const Polynomial &polynomial) {
    double total = 0;
    for (const Term &term : polynomial.getTerms())
      total += std::fabs(static_cast<double>(term.coefficient));
    return total;
  };
  return weight(left) * weight(right) < 0x1p60;
}

bool isRemainderOf(const Polynomial &value, const Polynomial &divisor) {
  return value.isProvablyNonNegative() && (divisor - value - 1).isProvablyNonNegative();
}

/// `dividend / divisor` or its remainder, where no term of the dividend is a multiple of the divisor.
Expr divideRest(Op op, const Polynomial &dividend, Expr divisor) {
  Term whole = termOf(divisor);
  // With dividend = factor * high + low and 0 <= low < factor, only `high` takes part in the division.
  for (const Term &term : dividend.getTerms()) {
    Term common = commonFactor(term, whole);
    if (common == Term{1, {}} || std::ranges::any_of(common.atoms, [](Expr atom) { return atom->range.low < 0; }))
      continue;
    Polynomial factor(common);
    auto [high, low] = dividend.divide(factor);
    std::optional<Term> rest = divideTerm(whole, common);
    if (!rest || !isRemainderOf(low, factor))
      continue;
    Expr reduced = binary(op, high.toExpr(), exprOf(*rest));
    return op == Op::FloorDiv ? reduced : (factor * Polynomial(reduced) + low).toExpr();
  }

  Expr value = dividend.toExpr();
  if ((value->op == Op::FloorDiv || value->op == Op::Mod) && value->operands[1]->range.low >= 0 &&
      value->operands[0]->isExact && value->operands[1]->isExact) {
    Expr inner = value->operands[0];
    Expr innerDivisor = value->operands[1];
    if (value->op == Op::FloorDiv && op == Op::FloorDiv)
      return floorDiv(inner, mul(innerDivisor, divisor));
    if (auto ratio = divideTerm(termOf(innerDivisor), whole); ratio && value->op == Op::Mod)
      return op == Op::Mod ? mod(inner, divisor) : mod(floorDiv(inner, divisor), exprOf(*ratio));
  }
  return intern(op, DType::I64, {value, divisor});
}

} // namespace

Polynomial::Polynomial(int64_t constant) : Polynomial(Term{constant, {}}) {}

Polynomial::Polynomial(Term term) {
  if (term.coefficient != 0)
    terms.push_back(std::move(term));
}

Polynomial::Polynomial(Expr expr) {
  for (Expr summand : expr->op == Op::Add ? ExprSpan(expr->operands) : ExprSpan(&expr, 1))
    if (Term term = termOf(summand); term.coefficient != 0)
      terms.push_back(std::move(term));
  // A bound that was learned after the sum was made may have pinned some of its atoms to constants.
  if (std::ranges::adjacent_find(terms, std::not_fn(comesFirst)) != terms.end())
    normalize();
}

void Polynomial::normalize() {
  std::ranges::sort(terms, comesFirst);
  std::vector<Term> merged;
  for (Term &term : terms) {
    if (!merged.empty() && merged.back().atoms == term.atoms)
      merged.back().coefficient = wrappingAdd(merged.back().coefficient, term.coefficient);
    else
      merged.push_back(std::move(term));
  }
  std::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  terms = std::move(merged);
}

Polynomial operator+(Polynomial left, const Polynomial &right) {
  left.terms.insert(left.terms.end(), right.terms.begin(), right.terms.end());
  left.normalize();
  return left;
}

Polynomial operator-(const Polynomial &left, const Polynomial &right) { return left + right * -1; }

Polynomial operator*(const Polynomial &left, const Polynomial &right) {
  Polynomial result;
  for (const Term &a : left.terms) {
    for (const Term &b : right.terms) {
      Term &term = result.terms.emplace_back(wrappingMul(a.coefficient, b.coefficient));
      std::ranges::merge(a.atoms, b.atoms, std::back_inserter(term.atoms), byId);
    }
  }
  result.normalize();
  return result;
}

std::optional<Polynomial> Polynomial::rejoinDivision() const {
  if (terms.size() < 2)
    return std::nullopt;
  for (const Term &term : terms) {
    for (Expr atom : term.atoms) {
      if (atom->op != Op::Mod)
        continue;
      Expr dividend = atom->operands[0];
      Expr divisor = atom->operands[1];
      Polynomial scale(*divideTerm(term, {1, {atom}}));
      Polynomial partner = scale * Polynomial(divisor) * Polynomial(floorDiv(dividend, divisor));
      if (!partner.terms.empty() &&
          std::ranges::all_of(partner.terms, [&](const Term &each) { return std::ranges::count(terms, each) != 0; }))
        return *this - Polynomial(term) - partner + scale * Polynomial(dividend);
    }
  }
  return std::nullopt;
}

Expr Polynomial::toExpr() const {
  if (auto simpler = rejoinDivision())
    return simpler->toExpr();
  if (terms.empty())
    return intConst(0);
  Exprs summands;
  std::ranges::transform(terms, std::back_inserter(summands), exprOf);
  return summands.size() == 1 ? summands[0] : intern(Op::Add, DType::I64, summands);
}

std::pair<Polynomial, Polynomial> Polynomial::divide(const Polynomial &divisor) const {
  if (divisor.terms.empty())
    return {0, *this};
  Polynomial quotient;
  Polynomial remainder = *this;
  for (size_t position = 0; position < remainder.terms.size();) {
    std::optional<Term> part = divideTerm(remainder.terms[position], divisor.terms[0]);
    if (!part) {
      ++position;
      continue;
    }
    // This cancels the term, and changes only later ones.
    quotient = quotient + Polynomial(*part);
    remainder = remainder - Polynomial(*part) * divisor;
  }
  return {quotient, remainder};
}

Range Polynomial::range() const {
  Range total{0, 0};
  for (const Term &term : terms) {
    Range part{term.coefficient, term.coefficient};
    for (Expr atom : term.atoms)
      part = part * atom->range;
    total = total + part;
  }
  return total;
}

bool Polynomial::isProvablyNonNegative() const {
  int budget = 48;
  return proveNonNegative(budget);
}

// Replaces the newest atom that has symbolic bounds by the bound that makes the whole smallest. Bounds hold only older
// nodes, so this ends.
bool Polynomial::proveNonNegative(int &budget) const {
  Range bounds = range();
  if (bounds.low >= 0 || bounds.high < 0 || --budget < 0)
    return bounds.low >= 0;

  Expr atom = nullptr;
  for (const Term &term : terms)
    for (Expr each : term.atoms)
      if ((each->op == Op::Index || each->op == Op::Min || each->op == Op::Max || each->op == Op::Mod ||
           each->op == Op::FloorDiv || each->op == Op::Select) &&
          (atom == nullptr || each->id > atom->id))
        atom = each;
  if (atom == nullptr)
    return false;

  auto [slope, rest] = divide(Polynomial(Term{1, {atom}}));
  auto holdsAt = [&](Expr bound, int64_t offset = 0) {
    Polynomial value = Polynomial(bound) + offset;
    return bound->isExact && multipliesExactly(slope, value) && (slope * value + rest).proveNonNegative(budget);
  };
  ExprSpan operands = atom->operands;
  bool rises = slope.range().low >= 0;
  bool falls = slope.range().high <= 0;
  if (atom->op == Op::Select || atom->op == Op::Min || atom->op == Op::Max) {
    Expr first = operands[operands.size() - 2];
    Expr second = operands.back();
    if ((atom->op == Op::Min && falls) || (atom->op == Op::Max && rises))
      return holdsAt(first) || holdsAt(second);
    return holdsAt(first) && holdsAt(second);
  }
  Expr limit = operands.back();
  if ((!rises && !falls) || (atom->op != Op::Index && limit->range.low < 0))
    return false;
  if (atom->op != Op::FloorDiv)
    return rises ? holdsAt(intConst(0)) : holdsAt(limit, -1);

  if (holdsAt(intConst(rises ? atom->range.low : atom->range.high)))
    return true;
  if (!operands[0]->isExact || !limit->isExact)
    return false;
  // x - d < d * (x / d) <= x. The whole is an integer, so d times it only has to exceed -d.
  Polynomial divisor(limit);
  Polynomial scaled = Polynomial(operands[0]) + (rises ? 1 - divisor : 0);
  return multipliesExactly(slope, scaled) && multipliesExactly(rest, divisor) &&
         (slope * scaled + rest * divisor + divisor - 1).proveNonNegative(budget);
}

Expr simplifyDivision(Op op, Expr dividend, Expr divisor) {
  Polynomial modulus(divisor);
  if (isRemainderOf(Polynomial(dividend), modulus))
    return op == Op::Mod ? dividend : intConst(0);
  auto [quotient, remainder] = Polynomial(dividend).divide(modulus);
  if (remainder.getTerms().empty() || isRemainderOf(remainder, modulus))
    return op == Op::Mod ? remainder.toExpr() : quotient.toExpr();
  if (modulus.getTerms().size() != 1)
    return intern(op, DType::I64, {dividend, divisor});
  Expr rest = isConst(remainder.toExpr()) && isConst(divisor) ? foldBinary(op, remainder.toExpr(), divisor)
                                                              : divideRest(op, remainder, divisor);
  return op == Op::Mod ? rest : (quotient + Polynomial(rest)).toExpr();
}

Expr strideIn(Expr expr, Expr var) {
  if (!dependsOn(expr, var))
    return intConst(0);
  auto [slope, rest] = Polynomial(expr).divide(Polynomial(Term{1, {var}}));
  Expr stride = slope.toExpr();
  return dependsOn(stride, var) || dependsOn(rest.toExpr(), var) ? nullptr : stride;
}

} // namespace onnxrule::stage
