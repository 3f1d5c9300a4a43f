// Package soak holds the long live runs: the real controller under faults, and consolidation at size.
// docs/soak.md and docs/disruption.md say how to run them.
package soak
