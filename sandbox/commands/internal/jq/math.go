package jq

import (
	"math"
	"strings"
)

func mathBuiltins() map[string]native {
	all := map[string]native{
		"infinite/0":   simple(func(*machine, any) any { return math.Inf(1) }),
		"nan/0":        simple(func(*machine, any) any { return math.NaN() }),
		"isnan/0":      classify(math.IsNaN),
		"isinfinite/0": classify(func(n float64) bool { return math.IsInf(n, 0) }),
		"isnormal/0":   classify(func(n float64) bool { return math.Abs(n) >= 0x1p-1022 && !math.IsInf(n, 0) }),
		"abs/0": func(m *machine, v any, _ []any) (any, error) {
			if m.compare(v, 0.0) < 0 {
				return m.negate(v)
			}
			return v, nil
		},
		"frexp/0": numeric(func(m *machine, n [3]float64) any {
			fraction, exponent := math.Frexp(n[0])
			return m.arrayOf(fraction, float64(exponent))
		}),
		"modf/0": numeric(func(m *machine, n [3]float64) any {
			whole, fraction := math.Modf(n[0])
			return m.arrayOf(fraction, whole)
		}),
		"lgamma_r/0": numeric(func(m *machine, n [3]float64) any {
			value, sign := math.Lgamma(n[0])
			return m.arrayOf(value, float64(sign))
		}),
		"fma/3": numeric(func(_ *machine, n [3]float64) any { return math.FMA(n[0], n[1], n[2]) }),
	}
	for name, f := range map[string]func(float64) float64{
		"acos": math.Acos, "acosh": math.Acosh, "asin": math.Asin, "asinh": math.Asinh, "atan": math.Atan, "atanh": math.Atanh,
		"cos": math.Cos, "cosh": math.Cosh, "sin": math.Sin, "sinh": math.Sinh, "tan": math.Tan, "tanh": math.Tanh,
		"ceil": math.Ceil, "floor": math.Floor, "round": math.Round, "trunc": math.Trunc, "fabs": math.Abs,
		"rint": math.RoundToEven, "nearbyint": math.RoundToEven, "sqrt": math.Sqrt, "cbrt": math.Cbrt,
		"exp": math.Exp, "exp2": math.Exp2, "expm1": math.Expm1, "exp10": func(x float64) float64 { return math.Pow(10, x) },
		"log": math.Log, "log2": math.Log2, "log10": log10, "log1p": math.Log1p, "logb": math.Logb,
		"erf": math.Erf, "erfc": math.Erfc, "j0": math.J0, "j1": math.J1, "y0": math.Y0, "y1": math.Y1,
		"gamma": logGamma, "lgamma": logGamma, "tgamma": math.Gamma, "significand": significand,
	} {
		all[name+"/0"] = numeric(func(_ *machine, n [3]float64) any { return f(n[0]) })
	}
	for name, f := range map[string]func(x, y float64) float64{
		"atan2": math.Atan2, "copysign": math.Copysign, "drem": math.Remainder, "remainder": math.Remainder, "fdim": math.Dim,
		"fmod": math.Mod, "hypot": math.Hypot, "pow": math.Pow, "nextafter": math.Nextafter, "nexttoward": math.Nextafter,
		"fmax": ignoringNaN(math.Max), "fmin": ignoringNaN(math.Min), "ldexp": scale, "scalb": scale, "scalbln": scale,
	} {
		all[name+"/2"] = numeric(func(_ *machine, n [3]float64) any { return f(n[0], n[1]) })
	}
	return all
}

func classify(test func(float64) bool) native {
	return simple(func(_ *machine, v any) any {
		n, ok := toNumber(v)
		return ok && test(n)
	})
}

// numeric makes a native of a function of the arguments or, if there are none, of the input.
func numeric(f func(m *machine, operands [3]float64) any) native {
	return func(m *machine, v any, args []any) (any, error) {
		if len(args) == 0 {
			args = []any{v}
		}
		var operands [3]float64
		for i, arg := range args {
			n, ok := toNumber(arg)
			if !ok {
				return nil, m.typeError(arg, "number required")
			}
			operands[i] = n
		}
		return f(m, operands), nil
	}
}

// log10 is exact for powers of ten, as C's is and Go's is not.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); math.Pow10(toInt(whole)) == x && x > 0 {
		return whole
	}
	return result
}

func logGamma(x float64) float64 {
	value, _ := math.Lgamma(x)
	return value
}

func significand(x float64) float64 {
	fraction, _ := math.Frexp(x)
	return 2 * fraction
}

func scale(x, exponent float64) float64 { return math.Ldexp(x, toInt(exponent)) }

func ignoringNaN(f func(x, y float64) float64) func(x, y float64) float64 {
	return func(x, y float64) float64 {
		if math.IsNaN(x) {
			return y
		} else if math.IsNaN(y) {
			return x
		}
		return f(x, y)
	}
}

// negate keeps the digits of a literal.
func (m *machine) negate(v any) (any, error) {
	switch v := v.(type) {
	case float64:
		return 0 - v, nil
	case *decimal:
		text, negative := strings.CutPrefix(v.text, "-")
		if !negative && v.nearest != 0 {
			text = "-" + text
		}
		return &decimal{0 - v.nearest, m.String(text)}, nil
	}
	return nil, m.typeError(v, "cannot be negated")
}
