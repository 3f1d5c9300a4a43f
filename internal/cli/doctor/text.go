package doctor

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"joiner.dev/joiner/internal/doctor"
)

const indent = "         "

// writeText prints findings in their order. Those that differ only in their subject share a paragraph.
func writeText(w io.Writer, findings []doctor.Finding, all bool) error {
	out := bufio.NewWriter(w)
	counts, subjects := map[doctor.Status]int{}, map[doctor.Finding][]string{}
	var paragraphs []doctor.Finding
	for _, f := range findings {
		subject := f.Subject
		if f.Subject = ""; subjects[f] == nil {
			paragraphs = append(paragraphs, f)
			counts[f.Status]++
		}
		subjects[f] = append(subjects[f], subject)
	}
	for _, f := range paragraphs {
		if f.Status == doctor.OK && !all {
			continue
		}
		fmt.Fprintf(out, "%-*s%s: %s\n%s%s\n", len(indent), strings.ToUpper(string(f.Status)), f.Check, summarize(subjects[f]), indent, f.Evidence)
		if f.Fix != "" {
			fmt.Fprintf(out, "%sFix: %s\n", indent, f.Fix)
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "%d failed, %d warned, %d unknown, %d passed", counts[doctor.Fail], counts[doctor.Warn], counts[doctor.Unknown], counts[doctor.OK])
	if counts[doctor.OK] > 0 && !all {
		fmt.Fprint(out, " (--all shows them)")
	}
	fmt.Fprintln(out)
	return out.Flush()
}

func summarize(subjects []string) string {
	const shown = 3
	if len(subjects) <= shown {
		return strings.Join(subjects, ", ")
	}
	return strings.Join(append(slices.Clone(subjects[:shown]), fmt.Sprintf("and %d more", len(subjects)-shown)), ", ")
}
