package arith

func truth(ok bool) int64 {
	if ok {
		return 1
	}
	return 0
}

func (e *evaluator) apply(op string, x, y int64) int64 {
	if e.skipping {
		return 0
	}
	if y == 0 && (op == "/" || op == "%") {
		e.fail("division by 0")
	}
	switch op {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "%":
		return x % y
	case "**":
		return e.power(x, y)
	case "&":
		return x & y
	case "|":
		return x | y
	case "^":
		return x ^ y
	case "<<":
		return x << (y & 63)
	case ">>":
		return x >> (y & 63)
	case "&&":
		return truth(x != 0 && y != 0)
	case "||":
		return truth(x != 0 || y != 0)
	}
	return truth(Compare(op, x, y))
}

// Compare applies one of == != < <= > and >=.
func Compare(op string, x, y int64) bool {
	switch op {
	case "==":
		return x == y
	case "!=":
		return x != y
	case "<":
		return x < y
	case "<=":
		return x <= y
	case ">":
		return x > y
	}
	return x >= y
}

func (e *evaluator) power(base, exponent int64) int64 {
	if exponent < 0 {
		e.fail("exponent less than 0")
	}
	result := int64(1)
	for ; exponent > 0; exponent /= 2 {
		if exponent%2 == 1 {
			result *= base
		}
		base *= base
	}
	return result
}
