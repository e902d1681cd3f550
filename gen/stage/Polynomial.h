// The normal form of i64 expressions, in which reshapes cancel and addresses show their strides.
#pragma once

#include "gen/stage/Expr.h"

namespace onnxrule::stage {

class Polynomial {
public:
  struct Term {
    int64_t coefficient;
    Exprs atoms; ///< Factors that are neither sums nor constants, by id.
    bool operator==(const Term &) const = default;
  };

  Polynomial() = default;
  Polynomial(int64_t constant); // NOLINT(google-explicit-constructor)
  explicit Polynomial(Expr expr);
  explicit Polynomial(Term term);

  [[nodiscard]] Expr toExpr() const;
  [[nodiscard]] const std::vector<Term> &getTerms() const { return terms; }

  friend Polynomial operator+(Polynomial left, const Polynomial &right);
  friend Polynomial operator-(const Polynomial &left, const Polynomial &right);
  friend Polynomial operator*(const Polynomial &left, const Polynomial &right);

  /// Some quotient and remainder with `*this == divisor * quotient + remainder`.
  [[nodiscard]] std::pair<Polynomial, Polynomial> divide(const Polynomial &divisor) const;

  /// True only if it is so for all values of the atoms, which are taken to be true integers.
  [[nodiscard]] bool isProvablyNonNegative() const;

private:
  void normalize();
  [[nodiscard]] Range range() const;
  [[nodiscard]] bool proveNonNegative(int &budget) const;
  /// Replaces one `d * (x / d) + x % d` by `x`.
  [[nodiscard]] std::optional<Polynomial> rejoinDivision() const;

  std::vector<Term> terms; ///< Highest degree first.
};

/// FloorDiv or Mod of exact values, with a divisor that is not negative.
Expr simplifyDivision(Op op, Expr dividend, Expr divisor);

/// How much `expr` grows when `var` grows by one, or null if that depends on `var`.
Expr strideIn(Expr expr, Expr var);

} // namespace onnxrule::stage
