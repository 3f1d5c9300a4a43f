// Package check collects the faults of an object, for the Validate methods of the API's kinds.
package check

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Faults is a list of errors that checks add to. Checks of a text pass if it is empty.
type Faults field.ErrorList

// Required adds a fault unless a field is present.
func (f *Faults) Required(path *field.Path, present bool, detail string) {
	if !present {
		*f = append(*f, field.Required(path, detail))
	}
}

// That adds a fault about a value unless ok.
func (f *Faults) That(path *field.Path, value any, ok bool, detail string) {
	if !ok {
		*f = append(*f, field.Invalid(path, value, detail))
	}
}

// Forbid adds a fault if a combination of fields is present.
func (f *Faults) Forbid(path *field.Path, present bool, detail string) {
	if present {
		*f = append(*f, field.Forbidden(path, detail))
	}
}

// Syntax adds the first of the complaints that a function of package validation returned.
func (f *Faults) Syntax(path *field.Path, value string, complaints []string) {
	if len(complaints) > 0 {
		*f = append(*f, field.Invalid(path, value, complaints[0]))
	}
}

// OneOf checks a value against an enumeration.
func (f *Faults) OneOf(path *field.Path, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		*f = append(*f, field.NotSupported(path, value, allowed))
	}
}

// Matches checks a value against a pattern.
func (f *Faults) Matches(path *field.Path, value string, pattern *regexp.Regexp, detail string) {
	f.That(path, value, value == "" || pattern.MatchString(value), detail)
}

// AtMost checks the size of a list or map.
func (f *Faults) AtMost(path *field.Path, size, most int) {
	if size > most {
		*f = append(*f, field.TooMany(path, size, most))
	}
}
