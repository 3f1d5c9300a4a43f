// Package model is the planner's vocabulary: a Snapshot goes in, a Plan comes out.
//
// Everything here is plain data. Values are immutable once they are in a Snapshot,
// so snapshots may share classes, types, maps and slices freely.
package model
