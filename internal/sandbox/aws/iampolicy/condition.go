package iampolicy

import (
	"slices"
	"strconv"
	"strings"

	"joiner.dev/joiner/internal/sandbox/aws/wire"
)

// operator is a condition operator taken apart, such as ForAllValues:StringNotLikeIfExists.
type operator struct {
	forAll, forAny, ifExists, negated, null bool
	compare                                 func(wanted, actual string) bool
}

func parseOperator(name string) (op operator, known bool) {
	name, op.forAll = strings.CutPrefix(name, "ForAllValues:")
	name, op.forAny = strings.CutPrefix(name, "ForAnyValue:")
	name, op.ifExists = strings.CutSuffix(name, "IfExists")
	op.negated = strings.Contains(name, "Not")
	switch strings.Replace(name, "Not", "", 1) {
	case "StringEquals":
		op.compare = func(wanted, actual string) bool { return wanted == actual }
	case "StringEqualsIgnoreCase", "Bool":
		op.compare = strings.EqualFold
	case "StringLike", "ArnLike", "ArnEquals":
		op.compare = wire.Match
	case "Null":
		op.null = true
	default:
		return op, false
	}
	return op, true
}

func (op operator) holds(wanted []scalar, actual []string) bool {
	if op.null {
		return slices.Contains(wanted, scalar(strconv.FormatBool(len(actual) == 0)))
	}
	if len(actual) == 0 {
		return op.ifExists || op.forAll || (op.negated && !op.forAny)
	}
	passes := func(value string) bool {
		return op.negated != slices.ContainsFunc(wanted, func(w scalar) bool { return op.compare(string(w), value) })
	}
	if op.forAll {
		return !slices.ContainsFunc(actual, func(value string) bool { return !passes(value) })
	}
	return slices.ContainsFunc(actual, passes)
}

func (s statement) conditionsHold(context map[string][]string) bool {
	for name, tests := range s.Condition {
		op, _ := parseOperator(name)
		for key, wanted := range tests {
			if !op.holds(wanted, lookUp(context, key)) {
				return false
			}
		}
	}
	return true
}

// lookUp finds a condition key. IAM ignores the case of keys.
func lookUp(context map[string][]string, key string) []string {
	for name, values := range context {
		if strings.EqualFold(name, key) {
			return values
		}
	}
	return nil
}
