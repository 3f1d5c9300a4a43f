package convert

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	awsv1 "joiner.dev/joiner/api/aws/v1"
)

// selector is v1alpha1's way to select resources: every key must match one of its comma-separated values.
type selector map[string]string

// term has the fields of every kind of selector term.
type term = awsv1.AMISelectorTerm

// maxTerms is how many terms v1 allows in a list.
const maxTerms = 30

// terms expands a selector into a term for each combination of its values.
func (c *Converted) terms(field string, s selector) []term {
	if len(s) == 0 {
		return nil
	}
	if ids := cmp.Or(s["aws::ids"], s["aws-ids"]); ids != "" {
		if len(s) > 1 {
			c.note(Warning, field, "kept only the IDs, which v1 cannot combine with other conditions; remove any ID that those left out")
		}
		s = selector{"aws::ids": ids}
	}
	terms := []term{{}}
	for _, key := range slices.Sorted(maps.Keys(s)) {
		values := strings.Split(s[key], ",")
		if len(terms)*len(values) > maxTerms {
			c.note(Problem, field, "the values make more than the %d terms that v1 allows, so some are left out: give the resources one common tag", maxTerms)
			values = values[:maxTerms/len(terms)]
		}
		var expanded []term
		for _, t := range terms {
			for _, value := range values {
				if value = strings.TrimSpace(value); value != "" || len(values) == 1 {
					expanded = append(expanded, with(t, key, value))
				}
			}
		}
		terms = expanded
	}
	return terms
}

func with(t term, key, value string) term {
	switch key {
	case "aws::ids":
		t.ID = value
	case "aws::name":
		t.Name = value
	case "aws::owners":
		t.Owner = value
	default:
		tags := map[string]string{key: value}
		maps.Copy(tags, t.Tags)
		t.Tags = tags
	}
	return t
}
