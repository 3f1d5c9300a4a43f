package check

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Between checks an optional number against a range.
func Between[T int | int32 | int64](f *Faults, path *field.Path, value *T, least, most T) {
	if value != nil {
		f.That(path, *value, least <= *value && *value <= most, fmt.Sprintf("must be from %d to %d", least, most))
	}
}

// NotNegative checks an optional count.
func NotNegative[T int32 | int64](f *Faults, path *field.Path, value *T) {
	if value != nil {
		f.That(path, *value, *value >= 0, "cannot be negative")
	}
}

// Amounts checks that no quantity of a list is negative.
func (f *Faults) Amounts(path *field.Path, list corev1.ResourceList) {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		amount := list[name]
		f.That(path.Key(string(name)), amount.String(), amount.Sign() >= 0, "cannot be negative")
	}
}
