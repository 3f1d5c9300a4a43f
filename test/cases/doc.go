// Package cases runs `joiner plan` on small clusters whose right answer is known.
//
// Each archive in testdata starts with the reasoning, and holds the input and what the plan must be.
package cases
